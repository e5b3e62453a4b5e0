-- The single LSP client. Starts the server on first use, and restarts it after an exit.

local options = require("kairo.options")
local ui = require("kairo.ui")

local M = {}

local client_id = nil ---@type integer?
local pending_requests = {} ---@type fun(client: vim.lsp.Client)[]

--- Neovim decodes null as `vim.NIL`, which counts as true.
---@generic T
---@param value T
---@return T
local function remove_nulls(value)
  if type(value) == "table" then
    local fields = value --[[@as table<any, any>]]
    for key, inner in pairs(fields) do
      fields[key] = remove_nulls(inner)
    end
  end
  if value ~= vim.NIL then
    return value
  end
  return nil
end

---@param module string
---@param name string
---@return lsp.Handler
local function create_handler(module, name)
  return function(_, params)
    return require(module)[name](remove_nulls(params))
  end
end

--- Returns the Git root of Neovim's working directory, or else the working directory.
---@return string
function M.root()
  local directory = vim.fn.getcwd()
  return vim.fs.root(directory, ".git") or directory
end

---@return string uri
function M.folder()
  return vim.uri_from_fname(M.root())
end

---@return vim.lsp.Client?
function M.running()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  return client and not client:is_stopped() and client or nil
end

--- Returns an error message if the server cannot be started.
---@return string?
function M.problem()
  local program = options.get().cmd[1] or ""
  if vim.fn.executable(program) == 0 then
    return ("`%s` is not on PATH; install it, or set `cmd` in vim.g.kairo"):format(program)
  end
end

---@return vim.lsp.Client?
function M.start()
  if M.running() or M.problem() then
    return M.running()
  end
  vim.iter(options.problems()):each(ui.complain)
  pending_requests = {}
  local settings = options.get().settings
  client_id = vim.lsp.start({
    name = "kairo",
    cmd = options.get().cmd,
    root_dir = M.root(),
    init_options = { plugin = true, settings = next(settings) and settings or vim.NIL },
    handlers = {
      ["workspace/applyEdit"] = create_handler("kairo.buffers", "apply_edit"),
      ["kairo/saveBuffers"] = create_handler("kairo.buffers", "save"),
      ["kairo/event"] = create_handler("kairo.threads", "receive"),
      ["kairo/showThread"] = create_handler("kairo.chat", "show_thread"),
      ["kairo/pullProgress"] = create_handler("kairo.project", "show_pull"),
    },
    -- Scheduled, so that the server has the open buffers before any request.
    on_init = vim.schedule_wrap(function(client)
      vim.iter(pending_requests):each(function(callback)
        callback(client)
      end)
      pending_requests = {}
    end),
    on_exit = vim.schedule_wrap(function()
      require("kairo.threads").disconnect()
    end),
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  return M.running()
end

--- Adds the current project as a workspace folder, as needed after `:cd`.
---@param client vim.lsp.Client
local function add_folder(client)
  local folder = { uri = M.folder(), name = M.root() }
  for _, existing in ipairs(client.workspace_folders) do
    if existing.uri == folder.uri then
      return
    end
  end
  table.insert(client.workspace_folders, folder)
  client:notify("workspace/didChangeWorkspaceFolders", { event = { added = { folder }, removed = {} } })
end

--- An error is shown to the user, unless `on_error` is given.
---@param method string
---@param params table
---@param on_success? fun(result: any)
---@param on_error? fun(message: string)
function M.request(method, params, on_success, on_error)
  on_error = on_error or ui.complain
  local client = M.start()
  if not client then
    return on_error(M.problem() or "the server did not start; see `:checkhealth kairo`")
  end
  require("kairo.buffers").attach_all()
  ---@param ready_client vim.lsp.Client
  local function send(ready_client)
    add_folder(ready_client)
    ready_client:request(method --[[@as any]], params, function(error, result)
      if error then
        on_error(error.message)
      elseif on_success then
        on_success(remove_nulls(result))
      end
    end)
  end
  if client.initialized and #pending_requests == 0 then
    send(client)
  else
    table.insert(pending_requests, send)
  end
end

---@param command string
---@param arguments any[]
---@param on_error? fun(message: string)
function M.execute(command, arguments, on_error)
  M.request("workspace/executeCommand", { command = command, arguments = arguments }, nil, on_error)
end

--- Cancels the pending requests for `method`. Returns whether there was one.
---@param method string
---@return boolean
function M.cancel(method)
  local client, any = M.running(), false
  for id, request in pairs(client and client.requests or {}) do
    if client and request.method == method and request.type == "pending" then
      any = client:cancel_request(id)
    end
  end
  return any
end

return M
