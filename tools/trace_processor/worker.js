// Runs Perfetto's trace processor, which is built to be a web page's worker, under Node.js.
// usage: node worker.js FOLDER
// Each request on standard input, and all that answers it on standard output, has a length of four
// bytes before it.
"use strict";
const fs = require("fs");
const vm = require("vm");

const folder = process.argv[2];
const wasm = new Uint8Array(fs.readFileSync(`${folder}/trace_processor.wasm`)).buffer;
const answers = [];
const channel = {postMessage: bytes => answers.push(Buffer.from(bytes))};

// What the bundle uses of a worker. It fetches its WebAssembly with a synchronous request.
globalThis.self = globalThis;
globalThis.location = {href: "file:///"};
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  status = 200;
  response = wasm;
  open() {}
  send() {}
};
console.log = console.error;

// The parameters hide Node.js, which would make the bundle look for other files.
vm.compileFunction(fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"), ["process", "require"])();
globalThis.onmessage({data: channel});

function answer(request) {
  channel.onmessage({data: new Uint8Array(request)});
  const body = Buffer.concat(answers.splice(0));
  const length = Buffer.alloc(4);
  length.writeUInt32LE(body.length);
  process.stdout.write(Buffer.concat([length, body]));
}

let pending = Buffer.alloc(0);
process.stdin.on("data", data => {
  pending = Buffer.concat([pending, data]);
  while (pending.length >= 4 && pending.length >= 4 + pending.readUInt32LE()) {
    const end = 4 + pending.readUInt32LE();
    answer(pending.subarray(4, end));
    pending = pending.subarray(end);
  }
});
