-- UI helpers that the chat and the diffs share.

local M = {}

---@param text string
---@param level? vim.log.levels
function M.say(text, level)
  vim.notify("Kairo: " .. text, level or vim.log.levels.INFO)
end

---@param text string
function M.complain(text)
  M.say(text, vim.log.levels.WARN)
end

--- Creates a scratch buffer. Its text comes from a model, so it must not be able to set options.
---@param name string
---@param filetype string
---@return integer
function M.scratch(name, filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline = false
  vim.api.nvim_buf_set_name(buffer, ("kairo://%d/%s"):format(buffer, name))
  vim.bo[buffer].filetype = filetype
  return buffer
end

--- Creates a read-only buffer, which is wiped once no window shows it.
---@param name string
---@param text string
---@return integer
function M.snapshot(name, text)
  local lines = vim.split((text:gsub("\r?\n$", "")), "\r?\n")
  local buffer = M.scratch(name, vim.filetype.match({ filename = name, contents = lines }) or "")
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].bufhidden = "wipe"
  return buffer
end

--- A window bar evaluates `%{...}`, so the text is escaped.
---@param window integer
---@param text string
function M.title(window, text)
  local line = vim.fn.strcharpart((text:gsub("%c", " ")), 0, 200)
  vim.wo[window][0].winbar = " " .. line:gsub("%%", "%%%%") .. "%<"
end

---@param buffer integer
---@param keys table<string, function>
function M.map(buffer, keys)
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, action, { buffer = buffer, nowait = true })
  end
end

return M
