-- Runs at start-up, so it loads nothing else until a file is open or a command is given.

if vim.g.loaded_kairo then
  return
end
vim.g.loaded_kairo = true

if vim.fn.has("nvim-0.12") == 0 then
  vim.notify("Kairo needs Neovim 0.12 or later", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Kairo", function(command_args)
  require("kairo.command").run(command_args)
end, {
  desc = "Give Kairo a task, or open its chat",
  nargs = "*",
  range = true,
  complete = function(word, line, column)
    return require("kairo.command").complete(word, line:sub(1, column))
  end,
})

vim.keymap.set("i", "<Plug>(kairo-accept)", function()
  vim.lsp.inline_completion.get()
end, { desc = "Accept Kairo's completion" })
if vim.fn.hasmapto("<Plug>(kairo-accept)", "i") == 0 and vim.fn.maparg("<C-l>", "i") == "" then
  vim.keymap.set("i", "<C-l>", "<Plug>(kairo-accept)")
end

--- Scheduled, so that the user's settings and the buffer's file type come first.
local attach = vim.schedule_wrap(function()
  require("kairo.buffers").attach_all()
end)
vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufWritePost" }, {
  group = vim.api.nvim_create_augroup("kairo", {}),
  callback = function()
    attach()
  end,
})
if vim.v.vim_did_enter == 1 then
  attach()
end
