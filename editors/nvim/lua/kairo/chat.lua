-- The chat: a split with the current thread above, and the next message below.

local client = require("kairo.client")
local threads = require("kairo.threads")
local ui = require("kairo.ui")

local M = {
  ---@type kairo.Mode
  mode = "agent",
  ---@type string? If nil, the settings select the model.
  model = nil,
}

local INPUT_LINES = 4

local input = nil ---@type integer?
local selections = {} ---@type kairo.Selection[] Attached to the next message.

--- Returns the chat windows of the current tab page.
---@return integer? transcript, integer? input
local function find_chat_windows()
  ---@param part string
  ---@return integer?
  local function find_window(part)
    return vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(window)
      return vim.w[window].kairo == part
    end)
  end
  return find_window("transcript"), find_window("input")
end

function M.close()
  local transcript_window, input_window = find_chat_windows()
  for _, window in pairs({ transcript_window, input_window }) do
    if not pcall(vim.api.nvim_win_close, window, true) and vim.api.nvim_win_is_valid(window) then
      vim.w[window].kairo = nil
    end
  end
end

---@param buffer integer
local function map_keys(buffer)
  local keys = { q = M.close } ---@type table<string, function>
  for key, name in pairs({ gy = "yes", ga = "always", gn = "no", gd = "diff", ["<C-c>"] = "stop" }) do
    keys[key] = function()
      vim.cmd.Kairo(name)
    end
  end
  ui.map(buffer, keys)
end

local function send_input()
  local buffer = vim.api.nvim_get_current_buf()
  local input_lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  local text = vim.trim(table.concat(input_lines, "\n"))
  if text == "" then
    return
  end
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, {})
  M.send(text, function()
    local is_empty = table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false)) == ""
    vim.api.nvim_buf_set_lines(buffer, 0, is_empty and -1 or 0, false, input_lines)
  end)
end

---@return integer
local function get_input_buffer()
  if not (input and vim.api.nvim_buf_is_loaded(input)) then
    input = ui.scratch("message", "kairo")
    map_keys(input)
    ui.map(input, { ["<CR>"] = send_input })
    vim.keymap.set("i", "<C-s>", send_input, { buffer = input })
    require("kairo.mentions").attach(input)
  end
  return input
end

---@param window integer
---@param part string
local function configure_window(window, part)
  vim.w[window].kairo = part
  local set = vim.wo[window][0]
  set.wrap, set.linebreak, set.smoothscroll, set.winfixwidth = true, true, true, true
  set.number, set.relativenumber, set.list, set.spell, set.foldenable = false, false, false, false, false
  set.signcolumn, set.colorcolumn, set.scrolloff, set.fillchars = "no", "", 0, "eob: "
  set.statusline = part == "input" and " Kairo" or " "
end

--- Never takes the focus.
---@param thread kairo.Thread
local function show_chat(thread)
  local transcript_window, input_window = find_chat_windows()
  local buffer = thread.transcript.buffer
  if not transcript_window then
    local width = math.min(require("kairo.options").get().width, math.floor(vim.o.columns / 2))
    transcript_window = vim.api.nvim_open_win(buffer, false, { split = "right", win = -1, width = width })
  end
  if not input_window then
    input_window =
      vim.api.nvim_open_win(get_input_buffer(), false, { split = "below", win = transcript_window })
    vim.wo[input_window].winfixheight = true
    vim.api.nvim_win_set_height(input_window, INPUT_LINES)
    configure_window(input_window, "input")
  end
  vim.api.nvim_win_set_buf(transcript_window, buffer)
  configure_window(transcript_window, "transcript")
  map_keys(buffer)
  thread.transcript:show_end(transcript_window)
  M.redraw()
end

---@param thread kairo.Thread
---@return string
local function format_input_title(thread)
  local question = thread.asked and thread.asked.question
  if question then
    return "Answer: gy yes · " .. (question.always and "ga always · " or "") .. "gn no"
  end
  local parts = {} ---@type string[]
  for _, selection in ipairs(selections) do
    local name = vim.fs.basename(vim.uri_to_fname(selection.path))
    table.insert(parts, ("%s:%d-%d"):format(name, selection.startLine, selection.endLine))
  end
  table.insert(parts, thread.doing and "<C-s> steer · <C-c> stop" or "<C-s> send · @ files · / commands")
  table.insert(parts, not thread.doing and thread.changing_task and "gd diff" or nil)
  return table.concat(parts, " · ")
end

function M.redraw()
  local thread, transcript_window, input_window = threads.current, find_chat_windows()
  if thread and transcript_window then
    local parts = { M.mode } ---@type string[]
    table.insert(parts, thread.doing or M.model or thread.model)
    table.insert(parts, thread.context and ("%d%% of context"):format(thread.context * 100))
    ui.title(transcript_window, table.concat(parts, " · "))
  end
  if thread and input_window then
    ui.title(input_window, format_input_title(thread))
  end
  vim.cmd.redrawstatus({ bang = true })
end

--- Shows the thread, with the cursor in the next message.
---@param thread kairo.Thread
function M.focus(thread)
  show_chat(thread)
  vim.fn.win_gotoid(select(2, find_chat_windows()) or 0)
  vim.cmd.startinsert({ bang = true })
end

---@param selection kairo.Selection
function M.attach(selection)
  table.insert(selections, selection)
end

--- Starts a task, or steers the running one.
---@param text string
---@param on_rejected? fun() Called if the server rejects the message.
function M.send(text, on_rejected)
  ---@param message string
  local function on_error(message)
    ui.complain(message)
    if on_rejected then
      on_rejected()
    end
  end
  threads.with_current(function(thread)
    show_chat(thread)
    ---@type kairo.Op.prompt
    local op = { type = "prompt", text = text, mode = M.mode, model = M.model, selections = selections }
    threads.submit(thread, op, function()
      selections = {}
      M.redraw()
    end, on_error)
  end, on_error)
end

---@param answer kairo.Answer
function M.answer(answer)
  local thread = threads.current
  if not (thread and thread.asked) then
    return ui.complain("no question is waiting for an answer")
  end
  threads.submit(thread, { type = "answer", question = thread.asked.id, answer = answer })
end

--- A question never opens a prompt, because keystrokes in progress could answer it.
---@param thread kairo.Thread
---@param event kairo.Event
function M.announce(thread, event)
  if event.type == "asked" and thread == threads.current then
    show_chat(thread)
    ui.say("answer with `:Kairo yes` or `:Kairo no`")
  elseif event.type == "asked" then
    ui.complain("another thread has a question; open it with `:Kairo threads`")
  elseif event.type == "finished" and (thread ~= threads.current or not find_chat_windows()) then
    ui.say(event.outcome.message or "done")
  end
end

--- Opens the thread that a code action started.
---@param params kairo.ThreadParams
function M.show_thread(params)
  threads.open(params.folder, params.thread, show_chat)
end

--- Lets the user pick a stored thread, or takes the latest.
---@param latest boolean
function M.resume(latest)
  ---@param summary kairo.ThreadSummary?
  local function open(summary)
    if summary then
      threads.open(nil, summary.id, M.focus)
    end
  end
  ---@param summary kairo.ThreadSummary
  ---@return string
  local function format_summary(summary)
    return os.date("%Y-%m-%d %H:%M  ", math.floor(summary.updated / 1000)) .. summary.title
  end
  ---@param response kairo.ListThreadsResponse
  client.request("kairo/listThreads", { folder = client.folder() }, function(response)
    if #response.threads == 0 then
      ui.complain("this project has no thread yet")
    elseif latest then
      open(response.threads[1])
    else
      vim.ui.select(response.threads, { prompt = "Kairo's threads", format_item = format_summary }, open)
    end
  end)
end

vim.api.nvim_create_autocmd("WinClosed", {
  group = vim.api.nvim_create_augroup("kairo.chat", {}),
  desc = "The two halves of the chat close together",
  callback = function(event)
    local window = tonumber(event.match)
    if window and vim.api.nvim_win_is_valid(window) and vim.w[window].kairo then
      vim.schedule(function()
        local transcript_window, input_window = find_chat_windows()
        if not (transcript_window and input_window) then
          M.close()
        end
      end)
    end
  end,
})

return M
