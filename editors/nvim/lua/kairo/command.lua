-- `:Kairo`. Arguments that are not exactly a subcommand are a task, as in `:Kairo fix the parser`.

local buffers = require("kairo.buffers")
local chat = require("kairo.chat")
local client = require("kairo.client")
local project = require("kairo.project")
local selection = require("kairo.selection")
local threads = require("kairo.threads")
local ui = require("kairo.ui")

local M = {}

---@type kairo.Mode[]
local MODES = { "agent", "plan", "review" }

local function stop_all()
  local any = client.cancel("kairo/proposeRewrite") or client.cancel("kairo/pullModel")
  for _, thread in pairs(threads.all) do
    if thread.doing then
      any = true
      threads.submit(thread, { type = "cancel" })
    end
  end
  client.execute("kairo.cancel", {}, any and function() end or nil)
end

---@param mode string?
local function choose_mode(mode)
  if not vim.list_contains(MODES, mode) then
    return ui.complain(("the mode is %s; choose one of %s"):format(chat.mode, table.concat(MODES, ", ")))
  end
  chat.mode = mode --[[@as kairo.Mode]]
  chat.redraw()
end

---@param callback function
---@param first any Its first argument.
---@return function
local function bind_first(callback, first)
  return function(...)
    return callback(first, ...)
  end
end

---@type table<string, fun()>
local NO_ARGUMENT_COMMANDS = {
  always = bind_first(chat.answer, "always"),
  close = chat.close,
  continue = bind_first(chat.resume, true),
  diff = require("kairo.diff").review_last_task,
  new = function()
    threads.open(nil, nil, chat.focus)
  end,
  no = bind_first(chat.answer, "no"),
  stop = stop_all,
  threads = bind_first(chat.resume, false),
  trust = project.trust,
  undo = bind_first(chat.send, "/undo"),
  redo = bind_first(chat.send, "/redo"),
  yes = bind_first(chat.answer, "yes"),
}

--- Subcommands with one optional argument.
---@type table<string, fun(word: string?)>
local ONE_ARGUMENT_COMMANDS = { mode = choose_mode, model = project.choose_model, pull = project.pull }

--- Subcommands that act on the range, or else the cursor's line.
---@type table<string, fun(lines: kairo.Selection, instruction: string?)>
local RANGE_COMMANDS = {
  document = bind_first(selection.rewrite, "document"),
  explain = bind_first(selection.start_task, "kairo.explain"),
  fix = selection.fix,
  refactor = bind_first(selection.rewrite, "refactor"),
  tests = bind_first(selection.start_task, "kairo.writeTests"),
}

---@param command_args vim.api.keyset.create_user_command.command_args
function M.run(command_args)
  local text, has_range = vim.trim(command_args.args), command_args.range > 0
  local name, rest = text:match("^(%S*)%s*(.*)$") ---@type string, string
  local argument = rest ~= "" and rest or nil
  if NO_ARGUMENT_COMMANDS[text] then
    return NO_ARGUMENT_COMMANDS[text]()
  elseif ONE_ARGUMENT_COMMANDS[name] and not rest:find("%s") then
    return ONE_ARGUMENT_COMMANDS[name](argument)
  end

  local range_command = RANGE_COMMANDS[text] or (has_range and name == "refactor" and RANGE_COMMANDS.refactor)
  if range_command or has_range then
    if not buffers.is_file(0) then
      return ui.complain("this buffer is no file; write it to one first")
    end
    ---@type kairo.Selection
    local lines =
      { path = vim.uri_from_bufnr(0), startLine = command_args.line1, endLine = command_args.line2 }
    if range_command then
      return range_command(lines, argument)
    end
    chat.attach(lines)
  end
  if text == "" then
    threads.with_current(chat.focus)
  else
    chat.send(text)
  end
end

---@param word string
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(word, line)
  local before = vim.trim(line:sub(1, #line - #word):match("Kai?r?o?(.*)") or "")
  local candidates = before == "mode" and MODES or {} ---@type string[]
  if before == "" then
    candidates =
      vim.tbl_keys(vim.tbl_extend("error", NO_ARGUMENT_COMMANDS, ONE_ARGUMENT_COMMANDS, RANGE_COMMANDS))
    table.sort(candidates)
  elseif vim.startswith(word, "@") then
    ---@param path string
    candidates = vim.tbl_map(function(path)
      return "@" .. path
    end, vim.fn.getcompletion(word:sub(2), "file"))
  end
  ---@param candidate string
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, word)
  end, candidates)
end

return M
