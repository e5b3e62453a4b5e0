// The HTTP transport: each message is a POST, and server-sent events carry its progress and then its response.

import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type Extension, ExtensionServer, MAX_MESSAGE_BYTES } from "./index.js";

export interface HttpOptions {
  /** The `token` of Kairo's config. Without one, any program or web page that reaches the port could run tools. */
  token: string;
  /** By default, any free one. */
  port?: number;
  /** By default, loopback. This is plain HTTP, so put TLS in front of any other. */
  host?: string;
}

export interface HttpService {
  url: string;
  close(): Promise<void>;
}

const hashSecret = (secret: string): Buffer => createHash("sha256").update(secret).digest();

export async function serveHttp(extension: Extension, options: HttpOptions): Promise<HttpService> {
  if (!options.token) throw new Error("serveHttp needs a token");
  const server = new ExtensionServer(extension);
  const expected = hashSecret(`Bearer ${options.token}`);

  const getErrorStatus = ({ method, headers }: IncomingMessage): number | undefined => {
    if (!timingSafeEqual(hashSecret(headers.authorization ?? ""), expected)) return 401;
    if (method !== "POST") return 405;
    if (headers["content-length"] === undefined) return 411;
    return Number(headers["content-length"]) > MAX_MESSAGE_BYTES ? 413 : undefined;
  };
  const handleRequest = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const errorStatus = getErrorStatus(request);
    if (errorStatus) return void response.writeHead(errorStatus).end();
    const disconnected = new AbortController();
    response.on("close", () => disconnected.abort());
    const message = await text(request);
    response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
    await server.receive(message, (answer) => response.write(`data: ${answer}\n\n`), disconnected.signal);
    response.end();
  };

  const http = createServer(
    (request, response) => void handleRequest(request, response).catch(() => response.destroy()),
  );
  await once(http.listen(options.port ?? 0, options.host ?? "127.0.0.1"), "listening");
  const { address, family, port } = http.address() as AddressInfo;
  return {
    url: `http://${family === "IPv6" ? `[${address}]` : address}:${port}/`,
    async close() {
      const closed = once(http.close(), "close");
      http.closeAllConnections();
      await closed;
    },
  };
}
