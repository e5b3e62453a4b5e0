-- Neovim's plugin managers load the top of a repository. The plugin itself is in editors/nvim.

local this_file = debug.getinfo(1, "S").source:sub(2)
local directory = vim.fs.joinpath(vim.fs.dirname(vim.fs.dirname(this_file)), "editors", "nvim")
vim.opt.runtimepath:append(directory)
dofile(vim.fs.joinpath(directory, "plugin", "kairo.lua"))
