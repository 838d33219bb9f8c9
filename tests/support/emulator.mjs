// Serves the `emulate` package's GitHub under /api/v3, as Enterprise Server lays it out.
// Arguments: the port to serve, the emulator's own port, and its seed as JSON.
import { createServer, request } from "node:http";
import { createEmulator } from "emulate";

const [port, inner] = process.argv.slice(2, 4).map(Number);
const hostname = "127.0.0.1";
await createEmulator({
  service: "github",
  port: inner,
  hostname,
  baseUrl: `http://${hostname}:${port}`,
  seed: JSON.parse(process.argv[4]),
});

createServer((incoming, outgoing) => {
  const { method, headers } = incoming;
  const path = incoming.url.replace(/^\/api\/v3/, "");
  const forwarded = request({ hostname, port: inner, method, path, headers }, (answer) => {
    outgoing.writeHead(answer.statusCode, answer.headers);
    answer.pipe(outgoing);
  });
  incoming.pipe(forwarded);
}).listen(port, hostname, () => console.log("listening"));
