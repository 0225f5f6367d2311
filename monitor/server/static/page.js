// Asks for the page again and again, and changes what differs. The server renders all of it.

const PERIOD = 2000; // ms, as are the next three
const WHILE_PENDING = 400;
const PATIENCE = 20_000;
const OLD = 30_000;

let turn = 0;
let timer, heard, trouble;

const main = () => document.querySelector("main");

/** Unlike fetch, this takes an address with a password, and parses without running anything. */
function request(method, address) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open(method, address);
    call.responseType = "document";
    call.timeout = PATIENCE;
    call.onload = () => (call.status < 300 ? resolve(call.response) : reject(`status ${call.status}`));
    call.onerror = () => reject("no connection");
    call.ontimeout = () => reject("it takes too long");
    call.send();
  });
}

/** Focus, scrolling, open details and images stay. What has another id or `data-of` is made anew. */
function patch(shown, wanted) {
  const kind = (node) => [node.nodeName, node.id, node.dataset?.of].join();
  if (kind(shown) !== kind(wanted)) return shown.replaceWith(wanted);
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  if (shown.matches("select:focus") && shown.value === wanted.value) return; // its list may be open
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const chosen = wanted.selectedIndex;
  let next = shown.firstChild;
  for (const node of [...wanted.childNodes]) {
    const twin = node.id && [...shown.children].find(({ id }) => id === node.id);
    while (twin && next && next !== twin) next = removed(next);
    if (!next || (!twin && (node.id || next.id))) shown.insertBefore(node, next);
    else {
      const own = next;
      next = next.nextSibling;
      patch(own, node);
    }
  }
  while (next) next = removed(next);
  if (chosen !== shown.selectedIndex) shown.selectedIndex = chosen;
}

/** Returns the one after it. */
function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** The age is by the server's clock, and the time since its answer by this one's. */
function showAge() {
  const { taken, age } = main().dataset;
  const old = Number(age) * 1000 + performance.now() - heard;
  const ago = old < 90_000 ? `${Math.round(old / 1000)} s` : `${Math.round(old / 60_000)} min`;
  const said = [
    trouble && `No answer from the sidecar (${trouble}). Trying again.`,
    taken && `Numbers of ${taken}, ${ago} old`,
  ];
  document.getElementById("age").textContent = said.filter(Boolean).join(" ");
  document.body.classList.toggle("old", Boolean(trouble) || old > OLD);
}

function arrived() {
  heard = performance.now();
  const { address } = main().dataset;
  if (address && address !== location.search) history.replaceState(null, "", address + location.hash);
  // Only the browser knows the address behind a proxy.
  const base = new URL(".", location.origin + location.pathname);
  document.getElementById("base")?.replaceChildren(base.href);
  for (const image of document.images) {
    if (image.complete && image.currentSrc && !image.naturalWidth) image.src = image.getAttribute("src");
  }
}

async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  if (document.hidden) return;
  try {
    const page = await request("GET", `./${location.search}`);
    if (own !== turn) return; // something else was chosen meanwhile
    document.title = page.title;
    patch(main(), page.querySelector("main"));
    trouble = null;
    arrived();
  } catch (why) {
    if (own !== turn) return;
    trouble = why;
  }
  rest();
}

function rest() {
  showAge();
  timer = setTimeout(refresh, "pending" in main().dataset && !trouble ? WHILE_PENDING : PERIOD);
}

function go(address) {
  history.pushState(null, "", address);
  return refresh();
}

addEventListener("click", async (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  const address = target.closest("article a[href^='?']")?.getAttribute("href");
  if (address && !(ctrlKey || metaKey || shiftKey)) {
    event.preventDefault();
    await go(address);
    if (target.closest("svg")) document.getElementById("period")?.scrollIntoView({ block: "nearest" });
  } else if (target.dataset.post) {
    await request("POST", target.dataset.post).catch((why) => (trouble = why));
    go(target.value);
  }
});
addEventListener("change", ({ target }) => target.matches("select") && go(target.value));
addEventListener("input", ({ target }) => {
  if (target.name !== "q") return;
  history.replaceState(null, "", `?${new URLSearchParams({ q: target.value })}`);
  refresh();
});
addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
setInterval(showAge, 1000);

// Release 0.1.0 had the choice in the fragment, and links to that are still about.
if (location.hash.includes("=")) location.replace(`?${location.hash.slice(1)}`);
else {
  arrived();
  rest();
}
