-- The state of subscribed threads, reduced from their events.

local Transcript = require("kairo.transcript")
local buffers = require("kairo.buffers")
local client = require("kairo.client")

---@class kairo.Thread
---@field folder string
---@field id string
---@field transcript kairo.Transcript
---@field followed? boolean False once the server has exited.
---@field doing? string The current activity, while a turn runs.
---@field asked? kairo.Event.asked The pending question.
---@field task? integer The running turn, if it is a task.
---@field changing_task? integer The last task that changed a file.
---@field model? string
---@field context? number How full the model's window is, from 0 to 1.

local M = {
  ---@type kairo.Thread? The one that the chat shows.
  current = nil,
  ---@type table<string, kairo.Thread>
  all = {},
}

---@param thread kairo.Thread
---@param event kairo.Event
local function apply_event(thread, event)
  if event.type == "turnStarted" then
    thread.doing, thread.task = "starting", event.op.type == "prompt" and event.turn or nil
  elseif event.type == "generating" then
    thread.doing, thread.model = "asking " .. event.model, event.model
  elseif event.type == "toolStarted" then
    thread.doing = event.name .. " " .. event.subject
  elseif event.type == "usage" then
    thread.context = event.window and (event.usage.inputTokens + event.usage.outputTokens) / event.window
  elseif event.type == "fileChanged" then
    thread.changing_task = thread.task or thread.changing_task
  elseif event.type == "asked" then
    thread.doing, thread.asked = "waiting for your answer", event
  elseif event.type == "answered" then
    thread.doing, thread.asked = "working", nil
  elseif event.type == "finished" then
    thread.doing, thread.asked = nil, nil
  end
end

---@param thread kairo.Thread
---@return boolean
local function is_transcript_current(thread)
  return thread.followed == true and vim.api.nvim_buf_is_loaded(thread.transcript.buffer)
end

--- A thread's history and the `kairo/openThread` response can arrive in either order.
---@param folder string
---@param id string
---@return kairo.Thread
local function get_or_create_thread(folder, id)
  local thread = M.all[folder .. id] or { folder = folder, id = id, transcript = Transcript.new() }
  if not vim.api.nvim_buf_is_loaded(thread.transcript.buffer) then
    thread.transcript = Transcript.new()
  end
  M.all[folder .. id], thread.followed = thread, true
  return thread
end

---@param params kairo.EventParams
function M.receive(params)
  local thread = params.history and get_or_create_thread(params.folder, params.thread)
    or M.all[params.folder .. params.thread]
  if is_transcript_current(thread) then
    thread.transcript:add(params.markdown or "", params.history)
  end
  local chat = require("kairo.chat")
  for _, event in ipairs(params.events) do
    apply_event(thread, event)
    if not params.history then
      chat.announce(thread, event)
      if event.type == "toolFinished" or event.type == "finished" then
        buffers.reload()
      end
    end
  end
  chat.redraw()
end

--- Subscribes to thread `id`, or to a new thread, and makes it current.
---@param folder string?
---@param id string?
---@param on_success fun(thread: kairo.Thread)
---@param on_error? fun(message: string)
function M.open(folder, id, on_success, on_error)
  ---@type kairo.OpenThreadParams
  local params = { folder = folder or client.folder(), thread = id, markdown = true }
  ---@param response kairo.OpenThreadResponse
  client.request("kairo/openThread", params, function(response)
    M.current = get_or_create_thread(response.folder, response.thread)
    on_success(M.current)
  end, on_error)
end

--- Calls `on_success` with the current thread, reopening it after a server exit or a buffer unload.
---@param on_success fun(thread: kairo.Thread)
---@param on_error? fun(message: string)
function M.with_current(on_success, on_error)
  local thread = M.current
  if not thread or (thread.folder ~= client.folder() and not thread.doing) then
    M.open(nil, nil, on_success, on_error)
  elseif is_transcript_current(thread) then
    on_success(thread)
  else
    M.open(thread.folder, thread.id, on_success, on_error)
  end
end

---@param thread kairo.Thread
---@param op kairo.Op
---@param on_success? fun()
---@param on_error? fun(message: string)
function M.submit(thread, op, on_success, on_error)
  ---@type kairo.SubmitParams
  local params = { folder = thread.folder, thread = thread.id, op = op }
  client.request("kairo/submit", params, on_success, on_error)
end

function M.disconnect()
  for _, thread in pairs(M.all) do
    thread.followed, thread.doing, thread.asked = false, nil, nil
  end
  require("kairo.chat").redraw()
end

return M
