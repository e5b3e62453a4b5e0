-- Completes @-mentions and slash commands in the next message, as they are typed.

local client = require("kairo.client")

local M = {}

---@return string
local function get_text_before_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, row - 1, column, {}), "\n")
end

---@param buffer integer
local function show_completions(buffer)
  local text = get_text_before_cursor()
  -- Moving through the menu changes the text too.
  if vim.fn.complete_info({ "selected" }).selected >= 0 or not text:find("[@/]%S*$") then
    return
  end
  ---@type kairo.CompleteInputParams
  local params = { folder = client.folder(), text = text }
  ---@param response kairo.CompleteInputResponse
  client.request("kairo/completeInput", params, function(response)
    local is_typing = vim.api.nvim_get_current_buf() == buffer and vim.fn.mode() == "i"
    if not is_typing or get_text_before_cursor() ~= text or #response.candidates == 0 then
      return
    end
    local items = {} ---@type table[]
    for index, candidate in ipairs(response.candidates) do
      -- `equal` keeps Neovim from filtering what Kairo has ranked.
      items[index] = { word = candidate.insert, abbr = candidate.label, menu = candidate.detail, equal = 1 }
    end
    vim.fn.complete(vim.fn.col(".") - #response.replaces, items)
  end, function() end)
end

---@param buffer integer
function M.attach(buffer)
  vim.bo[buffer].completeopt = "menuone,noselect"
  local last_completed_text = nil ---@type string?
  vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
    buffer = buffer,
    callback = function()
      -- Opening the menu counts as a change.
      if last_completed_text ~= get_text_before_cursor() then
        last_completed_text = get_text_before_cursor()
        show_completions(buffer)
      end
    end,
  })
end

return M
