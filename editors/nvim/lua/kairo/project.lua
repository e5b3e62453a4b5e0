-- Model selection, model downloads and project trust.

local chat = require("kairo.chat")
local client = require("kairo.client")
local ui = require("kairo.ui")

local M = {}

---@param on_success fun(status: kairo.StatusResponse)
local function with_status(on_success)
  client.request("kairo/status", { folder = client.folder() }, on_success)
end

--- Without a name, the user picks one.
---@param name string?
function M.choose_model(name)
  ---@param chosen string?
  local function choose(chosen)
    if chosen then
      chat.model = chosen
      chat.redraw()
      ui.say("tasks now go to " .. chosen)
    end
  end
  if name then
    return choose(name)
  end
  with_status(function(status)
    if #status.models == 0 then
      return ui.complain(status.problem and status.problem.message or "the provider lists no model")
    end
    vim.ui.select(status.models, { prompt = "Kairo's model" }, choose)
  end)
end

--- Without `name`, downloads the missing model.
---@param name string?
function M.pull(name)
  with_status(function(status)
    local model = name or status.problem and status.problem.pull
    if not model then
      return ui.complain(status.problem and status.problem.message or "no model is missing; name one to pull")
    end
    ---@type kairo.PullModelParams
    local params = { folder = client.folder(), model = model }
    client.request("kairo/pullModel", params, function()
      ui.say(model .. " is ready")
    end)
  end)
end

---@param progress kairo.PullProgressParams
function M.show_pull(progress)
  local percentage = progress.fraction and (" %d%%"):format(progress.fraction * 100) or ""
  vim.api.nvim_echo(
    { { ("Kairo: %s: %s%s"):format(progress.model, progress.status, percentage) } },
    false,
    {}
  )
end

--- Shows the project's configuration, and trusts only the digest that was shown.
function M.trust()
  local folder = client.folder()
  with_status(function(status)
    local untrusted = status.untrusted
    if not untrusted then
      return ui.say("this project has no configuration that waits for trust")
    end
    local buffer = ui.snapshot("trust", untrusted.text)
    local window = vim.api.nvim_open_win(buffer, true, { split = "below", win = -1 })
    ui.title(window, "This configuration can run programs. gy trust it · gn leave it")
    local function close()
      vim.api.nvim_buf_delete(buffer, {})
    end
    local function accept()
      close()
      ---@type kairo.TrustProjectParams
      local params = { folder = folder, digest = untrusted.digest }
      client.request("kairo/trustProject", params, function()
        ui.say("the project's configuration is trusted")
      end)
    end
    ui.map(buffer, { gy = accept, gn = close, q = close })
  end)
end

return M
