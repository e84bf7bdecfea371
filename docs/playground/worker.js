// The worker that runs Python. It has no network, so the page sends it every file that it needs.
// Its first message has those files and a port. Each request on that port gets one reply, as JSON.

const SITE = "https://files.invalid/"; // Pyodide wants an address to load its own files from

self.onmessage = async ({ data: files, ports: [port] }) => {
  const reportCrash = (error) => {
    port.postMessage(JSON.stringify({ crash: `Python crashed: ${error?.message ?? error}.` }));
  };
  try {
    const pyodide = await start(files);
    const answer = pyodide.runPython("from session import Session; Session().answer");
    port.onmessage = ({ data: { request, wheel } }) => {
      try {
        if (wheel) install(pyodide, wheel);
        port.postMessage(answer(request));
      } catch (error) {
        reportCrash(error);
      }
    };
    port.postMessage("{}");
  } catch (error) {
    reportCrash(error);
  }
};

async function start(files) {
  self.fetch = (address) => {
    const name = String(address).slice(SITE.length);
    const type = name.endsWith(".wasm") ? "application/wasm" : "application/octet-stream";
    return Object.hasOwn(files, name)
      ? Promise.resolve(new Response(files[name], { headers: { "Content-Type": type } }))
      : Promise.reject(new TypeError("The playground has no network."));
  };
  const [loader, runtime, viz] = await Promise.all(
    ["pyodide.mjs", "pyodide.asm.mjs", "viz.js"].map((name) => importBytes(files[name])),
  );
  self.viz = await viz.instance(); // the package looks for Graphviz under this name
  const pyodide = await loader.loadPyodide({
    indexURL: SITE,
    createPyodideModule: runtime.default,
  });
  install(pyodide, files["packages.zip"]);
  return pyodide;
}

function importBytes(bytes) {
  const script = new Blob([bytes], { type: "text/javascript" });
  return import(new FileReaderSync().readAsDataURL(script));
}

function install(pyodide, archive) {
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  pyodide.unpackArchive(archive, "zip", { extractDir });
  pyodide.runPython("import importlib; importlib.invalidate_caches()");
}
