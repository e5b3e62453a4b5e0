-- The public API.

local M = {}

--- Optional: it only sets `vim.g.kairo`, for plugin managers that expect this function.
---@param options? kairo.Options
function M.setup(options)
  vim.g.kairo = options
end

--- Returns the current activity, for a status line. Empty while it is idle.
---@return string
function M.status()
  local thread = require("kairo.threads").current
  return thread and thread.doing or ""
end

return M
