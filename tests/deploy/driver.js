// node driver.js MODULE.wasm: gives driver.c the file that relay.c wrote, and writes it back.
const fs = require('fs');

const compiled = new WebAssembly.Module(fs.readFileSync(process.argv[2]));
const {memory, exchange, serve} = new WebAssembly.Instance(compiled).exports;
const request = fs.readFileSync('exchange');
const bytes = new Uint8Array(memory.buffer, exchange.value, request.length);
bytes.set(request);
process.exitCode = serve() ? 0 : 1;
fs.writeFileSync('exchange', bytes);
