-- `:checkhealth kairo`.

local client = require("kairo.client")
local options = require("kairo.options")

local M = {}

local STATUS_TIMEOUT_MS = 15000

---@param status kairo.StatusResponse
local function report_status(status)
  if status.problem then
    vim.health.error(status.problem.message, status.problem.pull and { "`:Kairo pull` downloads it" })
  else
    vim.health.ok(("model: %s, from %s"):format(status.model, status.provider))
  end
  if status.completionModel then
    vim.health.ok("completion model: " .. status.completionModel)
  else
    vim.health.info("completion is off until `roles.completion` names a model")
  end
  if status.untrusted then
    vim.health.warn("this project's configuration is skipped", { "`:Kairo trust` shows it" })
  end
  vim.health.info("settings: " .. vim.uri_to_fname(status.configFile))
end

function M.check()
  vim.health.start("kairo")
  for _, problem in ipairs(options.problems()) do
    vim.health.warn(problem)
  end
  local outcome = nil ---@type kairo.StatusResponse|string?
  ---@param result kairo.StatusResponse|string
  local function store_outcome(result)
    outcome = result
  end
  client.request("kairo/status", { folder = client.folder() }, store_outcome, store_outcome)
  vim.wait(STATUS_TIMEOUT_MS, function()
    return outcome ~= nil
  end)
  local server = client.running()
  if type(outcome) ~= "table" or not server then
    return vim.health.error(tostring(outcome or "the server did not answer; see `:checkhealth vim.lsp`"))
  end
  vim.health.ok(("kairo %s, in %s"):format(server.server_info.version, client.root()))
  report_status(outcome)
end

return M
