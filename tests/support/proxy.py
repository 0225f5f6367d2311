"""A real nginx that serves a sidecar over TLS at a sub-path."""

import os
import socket
import subprocess
from contextlib import contextmanager

from tests.support.needs import program
from tests.support.processes import eventually, free_port

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /ml/evalmon/ {{ proxy_pass {url}/; proxy_set_header Host $http_host; }}
  }}
}}
"""


@contextmanager
def tls_proxy(folder, url):
    """Yields the page's address. Its certificate is signed by itself."""
    nginx = "/usr/sbin/nginx" if os.path.exists("/usr/sbin/nginx") else program("nginx")
    key = (
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:prime256v1",
        "-nodes",
        "-keyout",
        "key.pem",
    )
    certify = [program("openssl"), "req", "-x509", *key, "-out", "cert.pem", "-subj", "/CN=evalmon"]
    subprocess.run(certify, cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(_CONFIG.format(port=(port := free_port()), url=url))
    process = subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"])
    try:
        eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        yield f"https://127.0.0.1:{port}/ml/evalmon/"
    finally:
        process.kill()
        process.wait()
