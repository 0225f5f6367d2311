"""How S3, Google Cloud Storage and Azure are reached, and their errors without the secrets.

Credentials come only from the environment and the clouds' own files. They are in no setting, so
they reach no report, and are never sent to a cluster's workers.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from monitor.errors import InputError, printable

_PATIENCE = timedelta(seconds=20)  # Google's client would retry for 15 minutes
_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "STORAGE_EMULATOR_")
_SECRET = re.compile("KEY|SECRET|TOKEN|CONNECTION_STRING")
# A URL's password and query; and a server's XML, which may quote the request's headers.
_REVEALING = re.compile(r"(?<=//)[^/\s]*@|\?[\w-]+=\S*|<\??\w.*", re.DOTALL)
_REFUSAL = re.compile(
    r"denied|forbidden|authenticat|authoriz|signature|access_?key|(?:invalid|expired)_?token"
    r"|(?:status|code)\W+40[13]\b|credential",
    re.IGNORECASE,
)
_CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`",
    "az": "AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or `az login`",
}


class AccessRefused(InputError):
    pass


class NoSuchObject(InputError):
    pass


class Cloud(NamedTuple):
    files: Any  # a pyarrow file system
    delta_options: dict[str, str]  # the same place and login, in deltalake's words


def cloud_of(root: str) -> Cloud:
    """`root` is a bucket's URL. A notebook may change its variables between two calls."""
    own = frozenset(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    return _connect(root, own)


@lru_cache(maxsize=16)
def _connect(root: str, _variables: object) -> Cloud:
    from pyarrow import fs

    scheme, bucket = root.split("://")
    with explained(root):
        try:
            return {"s3": _amazon, "gs": _google, "az": _azure}[scheme](fs, bucket)
        except ImportError:  # Windows' wheels have long lacked Azure
            raise InputError(f"{root}: this build of pyarrow cannot read {scheme}://") from None


def _amazon(fs: Any, bucket: str) -> Cloud:
    if not (endpoint := _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")):
        region = fs.resolve_s3_region(bucket)
        return Cloud(fs.S3FileSystem(region=region), {"aws_region": region})
    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    options = {"aws_region": region, "aws_endpoint_url": endpoint} | _plain_http(endpoint)
    return Cloud(fs.S3FileSystem(region=region, endpoint_override=endpoint), options)


def _google(fs: Any, _bucket: str) -> Cloud:
    given: dict[str, Any] = {"retry_time_limit": _PATIENCE}
    options = {}
    if token := _variable("CLOUDSDK_AUTH_ACCESS_TOKEN"):
        expiry = datetime.now(UTC) + timedelta(days=365)  # only the server knows the real one
        given |= {"access_token": token, "credential_token_expiration": expiry}
        options["google_bearer_token"] = token
    if endpoint := _variable("STORAGE_EMULATOR_HOST"):
        url = urlsplit(endpoint if "://" in endpoint else f"http://{endpoint}")
        given |= {"scheme": url.scheme, "endpoint_override": url.netloc, "anonymous": not token}
        options |= {"google_base_url": url.geturl()} | _plain_http(url.geturl())
        options["google_skip_signature"] = str(not token).lower()
    return Cloud(fs.GcsFileSystem(**given), options)


def _azure(fs: Any, container: str) -> Cloud:
    parts = (
        part.partition("=") for part in _variable("AZURE_STORAGE_CONNECTION_STRING").split(";")
    )
    told = {name.strip(): value for name, _, value in parts}
    account = told.get("AccountName") or _variable(
        "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"
    )
    if not account:
        raise InputError(f"az://{container}: name its account in AZURE_STORAGE_ACCOUNT")
    key = told.get("AccountKey") or _variable("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY")
    token = told.get("SharedAccessSignature") or _variable("AZURE_STORAGE_SAS_TOKEN")
    given, options = {}, {"azure_storage_account_name": account}
    if key:
        given["account_key"] = options["azure_storage_account_key"] = key
    elif token:
        given["sas_token"] = "?" + token.removeprefix("?")
        options["azure_storage_sas_key"] = token.removeprefix("?")
    if endpoint := told.get("BlobEndpoint"):
        url = urlsplit(endpoint)
        # To Arrow, a leading dot means that the account is part of the host's name.
        host = url.netloc if url.path.strip("/") else url.netloc.removeprefix(account)
        for service in ("blob", "dfs"):
            given[f"{service}_storage_authority"] = host.replace(".blob.", f".{service}.")
            given[f"{service}_storage_scheme"] = url.scheme
        options |= {"azure_storage_endpoint": endpoint} | _plain_http(endpoint)
    return Cloud(fs.AzureFileSystem(account, **given), options)


def _variable(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _plain_http(endpoint: str) -> dict[str, str]:
    return {"allow_http": "true"} if endpoint.startswith("http://") else {}


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Whatever a storage library raises becomes an InputError."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise NoSuchObject(f"{path}: no such file or folder") from None
    except Exception as error:
        why = _without_secrets(str(error))
        scheme, _, key = path.partition("://")
        names = "|".join(map(re.escape, key.split("/")))  # such as denied.csv, which is no refusal
        cause = re.sub(rf"(?<!\w)(?:{names})(?!\w)", "", why)
        if scheme in _CREDENTIALS and _REFUSAL.search(cause):
            raise AccessRefused(
                f"{path}: access was refused ({why}). Check the credentials "
                f"({_CREDENTIALS[scheme]}), and that they may list and read there."
            ) from None
        raise InputError(f"{path}: could not be read: {why}") from None


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if name.startswith(_VARIABLES) and _SECRET.search(name):
            for part in [value, *re.findall(r"(?:Key|Signature|sig)=([^;&]+)", value)]:
                text = text.replace(part, "***") if len(part) > 5 else text
    text = re.sub(r"\x1b\[\d+m", "", _REVEALING.sub("", text))
    return printable(" ".join(text.split())[:500].rstrip(".: "))
