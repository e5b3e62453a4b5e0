-- The `:Kairo` subcommands that act on a range of lines.

local chat = require("kairo.chat")
local client = require("kairo.client")
local ui = require("kairo.ui")

local M = {}

---@param lines kairo.Selection
---@return kairo.TextRange
local function to_text_range(lines)
  return {
    start = { line = lines.startLine - 1, character = 0 },
    ["end"] = { line = lines.endLine, character = 0 },
  }
end

--- Applied immediately, except in review mode.
---@param kind kairo.RewriteKind
---@param arguments kairo.SelectionArguments
local function rewrite(kind, arguments)
  if chat.mode == "review" then
    local params = vim.tbl_extend("error", arguments, { kind = kind })
    client.request("kairo/proposeRewrite", params, require("kairo.diff").preview)
  else
    client.execute("kairo." .. kind, { arguments })
  end
  ui.say("rewriting; `:Kairo stop` cancels")
end

---@param kind kairo.RewriteKind
---@param lines kairo.Selection
---@param instruction? string
function M.rewrite(kind, lines, instruction)
  rewrite(kind, { uri = lines.path, range = to_text_range(lines), instruction = instruction })
end

--- Uses the server's code action, which selects the diagnostics and their lines.
---@param lines kairo.Selection
function M.fix(lines)
  local params =
    { textDocument = { uri = lines.path }, range = to_text_range(lines), context = { diagnostics = {} } }
  ---@param actions lsp.CodeAction[]
  client.request("textDocument/codeAction", params, function(actions)
    for _, action in ipairs(actions) do
      if action.command and action.command.command == "kairo.fix" then
        return rewrite("fix", action.command.arguments[1] --[[@as kairo.SelectionArguments]])
      end
    end
    ui.complain("there is no error or warning on these lines")
  end)
end

---@param command string
---@param lines kairo.Selection
function M.start_task(command, lines)
  client.execute(command, { { uri = lines.path, range = to_text_range(lines) } })
end

return M
