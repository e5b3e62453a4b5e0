// Preloaded into an example server that would otherwise listen on every interface.

import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (port, callback) {
  return listen.call(this, port, "127.0.0.1", callback);
};
