-- The user's options, from `vim.g.kairo`.

---@class kairo.Options
---@field cmd? string[] Starts the language server.
---@field settings? table<string, any> Overrides Kairo's settings, with the structure of config.toml.
---@field completion? boolean Shows the completion model's suggestions as ghost text.
---@field width? integer The chat width, in columns.

local M = {}

local DEFAULTS = { cmd = { "kairo", "lsp" }, settings = {}, completion = true, width = 64 }

---@return { cmd: string[], settings: table<string, any>, completion: boolean, width: integer }
function M.get()
  local options = vim.deepcopy(DEFAULTS)
  for name, value in pairs(M.given()) do
    if type(value) == type(DEFAULTS[name]) then
      options[name] = value ---@type any
    end
  end
  return options
end

---@return table<string, any>
function M.given()
  return type(vim.g.kairo) == "table" and vim.g.kairo or {}
end

--- Returns a warning for each invalid option.
---@return string[]
function M.problems()
  local problems = {} ---@type string[]
  for name, value in pairs(M.given()) do
    if DEFAULTS[name] == nil then
      table.insert(problems, ("vim.g.kairo has no option `%s`"):format(name))
    elseif type(value) ~= type(DEFAULTS[name]) then
      table.insert(problems, ("vim.g.kairo.%s must be a %s"):format(name, type(DEFAULTS[name])))
    end
  end
  return problems
end

return M
