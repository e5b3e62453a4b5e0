-- Shows changes in a tab page, with Neovim's own diff mode.

local client = require("kairo.client")
local threads = require("kairo.threads")
local ui = require("kairo.ui")

local M = {}

--- The cursor is left in the old text, on the first change.
---@param file kairo.ChangedFile
---@param after integer The buffer on the right.
---@param title string
---@return integer before, fun() close
local function open_diff(file, after, title)
  local before = ui.snapshot(file.diff.path, file.before)
  vim.cmd("tab sbuffer " .. after)
  local tab, right = vim.api.nvim_get_current_tabpage(), vim.api.nvim_get_current_win()
  local left = vim.api.nvim_open_win(before, true, { split = "left" })
  for _, window in ipairs({ right, left }) do
    vim.api.nvim_win_call(window, vim.cmd.diffthis)
  end
  ui.title(left, title)
  ui.title(right, ("%s +%d -%d"):format(file.diff.path, file.diff.added, file.diff.removed))
  vim.cmd("silent! normal! gg]c[c")
  return before,
    function()
      -- A file's buffer would restore these options in its next window.
      if vim.api.nvim_win_is_valid(right) then
        vim.wo[right][0].winbar = ""
        vim.api.nvim_win_call(right, vim.cmd.diffoff)
      end
      vim.cmd("silent! tabclose " .. vim.api.nvim_tabpage_get_number(tab))
    end
end

--- The right side is the file itself, so `dp` reverts a hunk and the file can be edited there.
---@param thread kairo.Thread
---@param turn integer
---@param files kairo.ChangedFile[]
---@param index integer
local function review_file(thread, turn, files, index)
  local file = files[index]
  local exists = file.diff.kind ~= "deleted"
  local after = exists and vim.uri_to_bufnr(file.uri) or ui.snapshot(file.diff.path, "")
  local keys = "]f [f files · dp revert hunk · R revert file · q close"
  local before, close = open_diff(file, after, ("%d/%d · %s"):format(index, #files, keys))
  ---@param step integer
  ---@return fun()
  local function create_move_action(step)
    return function()
      close()
      review_file(thread, turn, files, (index + step - 1) % #files + 1)
    end
  end
  local function revert()
    threads.submit(thread, { type = "undo", turn = turn, path = file.diff.path })
    close()
    table.remove(files, index)
    if #files > 0 then
      review_file(thread, turn, files, math.min(index, #files))
    end
  end
  ui.map(before, { q = close, R = revert, ["]f"] = create_move_action(1), ["[f"] = create_move_action(-1) })
end

function M.review_last_task()
  threads.with_current(function(thread)
    local turn = thread.changing_task
    if not turn then
      return ui.complain("this thread has changed no file")
    end
    ---@type kairo.TurnParams
    local params = { folder = thread.folder, thread = thread.id, turn = turn }
    ---@param changes kairo.TurnChangesResponse
    client.request("kairo/turnChanges", params, function(changes)
      if #changes.files == 0 then
        return ui.complain("the last task's changes are all taken back")
      end
      review_file(thread, turn, changes.files, 1)
    end)
  end)
end

--- Nothing changes until the user accepts. It waits for normal mode, so that typing cannot answer it.
---@param proposal kairo.Proposal
function M.preview(proposal)
  if vim.fn.mode() ~= "n" then
    ui.say("a rewrite is ready, and opens in normal mode")
    vim.api.nvim_create_autocmd("ModeChanged", {
      pattern = "*:n",
      once = true,
      callback = vim.schedule_wrap(function()
        M.preview(proposal)
      end),
    })
    return
  end
  local after = ui.snapshot(proposal.file.diff.path, proposal.file.after)
  local before, close = open_diff(proposal.file, after, "gy accept · gn reject")
  ---@param accept boolean
  ---@return fun()
  local function create_resolve_action(accept)
    return function()
      close()
      ---@type kairo.ResolveProposalParams
      local params = { id = proposal.id, accept = accept }
      client.request("kairo/resolveProposal", params)
    end
  end
  for _, buffer in ipairs({ before, after }) do
    ui.map(buffer, {
      gy = create_resolve_action(true),
      gn = create_resolve_action(false),
      q = create_resolve_action(false),
    })
  end
end

return M
