-- Synchronizes open buffers with the server: text, diagnostics, edits and saves.

local client = require("kairo.client")
local options = require("kairo.options")

local M = {}

local SEVERITIES = { [vim.diagnostic.severity.ERROR] = "error", [vim.diagnostic.severity.WARN] = "warning" }

---@param buffer integer
---@return boolean
function M.is_file(buffer)
  return vim.api.nvim_buf_is_loaded(buffer)
    and vim.bo[buffer].buftype == ""
    and vim.api.nvim_buf_get_name(buffer) ~= ""
    and vim.startswith(vim.uri_from_bufnr(buffer), "file:")
end

---@param buffer integer
local function report_diagnostics(buffer)
  local server = client.running()
  if not (server and server.initialized and M.is_file(buffer)) then
    return
  end
  ---@type kairo.DiagnosticsParams
  local params = { uri = vim.uri_from_bufnr(buffer), diagnostics = {} }
  for _, entry in ipairs(vim.diagnostic.get(buffer, { severity = vim.tbl_keys(SEVERITIES) })) do
    ---@type kairo.Diagnostic
    local diagnostic = {
      line = entry.lnum + 1,
      severity = SEVERITIES[entry.severity],
      message = entry.message,
      source = entry.source,
    }
    table.insert(params.diagnostics, diagnostic)
  end
  ---@diagnostic disable-next-line: param-type-mismatch -- Neovim's types know only the standard methods.
  server:notify("kairo/diagnostics", params)
end

--- Attaches every file type, so that Kairo never writes a file that has an unsaved buffer.
function M.attach_all()
  for _, buffer in ipairs(vim.tbl_filter(M.is_file, vim.api.nvim_list_bufs())) do
    local server = client.start()
    if server and not vim.lsp.buf_is_attached(buffer, server.id) then
      vim.lsp.buf_attach_client(buffer, server.id)
    end
  end
end

--- Neovim's own handler applies a stale edit of version 0, and reports a skipped one as applied.
---@param params lsp.ApplyWorkspaceEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.apply_edit(params)
  local change = params.edit.documentChanges[1] --[[@as lsp.TextDocumentEdit]]
  local buffer = vim.uri_to_bufnr(change.textDocument.uri)
  local server = client.running()
  if not server or vim.lsp.util.buf_versions[buffer] ~= change.textDocument.version then
    return { applied = false, failureReason = "the buffer has changed" }
  end
  if not vim.bo[buffer].modifiable then
    return { applied = false, failureReason = "the buffer is not modifiable" }
  end
  -- Setting this option ends an undo step, so that `u` reverts the edit separately from the user's typing.
  local function end_undo_step()
    vim.api.nvim_buf_call(buffer, function()
      vim.bo.undolevels = vim.bo.undolevels
    end)
  end
  end_undo_step()
  vim.lsp.util.apply_text_edits(change.edits, buffer, server.offset_encoding)
  end_undo_step()
  return { applied = true }
end

--- Saves without autocommands, so that no formatter runs, and sends `didSave` to language servers.
---@param params kairo.SaveBuffersParams
---@return vim.NIL?, lsp.ResponseError?
function M.save(params)
  for _, uri in ipairs(params.uris) do
    local buffer = vim.uri_to_bufnr(uri)
    local saved, reason = pcall(vim.api.nvim_buf_call, buffer, function()
      vim.cmd("silent noautocmd update ++p")
    end)
    if not saved then
      local message = tostring(reason):match("E%d+: [^\n]*") or tostring(reason)
      return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestFailed, message)
    end
    for _, server in ipairs(vim.lsp.get_clients({ bufnr = buffer, method = "textDocument/didSave" })) do
      server:notify("textDocument/didSave", { textDocument = { uri = uri } })
    end
  end
  return vim.NIL
end

--- Reloads files that a command changed. Skips modified buffers, for which Neovim would prompt.
function M.reload()
  for _, buffer in ipairs(vim.tbl_filter(M.is_file, vim.api.nvim_list_bufs())) do
    if not vim.bo[buffer].modified then
      vim.cmd("silent! checktime " .. buffer)
    end
  end
end

local group = vim.api.nvim_create_augroup("kairo.buffers", {})

vim.api.nvim_create_autocmd("DiagnosticChanged", {
  group = group,
  callback = function(event)
    report_diagnostics(event.buf)
  end,
})

vim.api.nvim_create_autocmd("LspAttach", {
  group = group,
  callback = function(event)
    local server = client.running()
    if not server or event.data.client_id ~= server.id then
      return
    end
    if #vim.diagnostic.get(event.buf) > 0 then
      report_diagnostics(event.buf)
    end
    if options.get().completion then
      vim.lsp.inline_completion.enable(true, { bufnr = event.buf })
    end
  end,
})

return M
