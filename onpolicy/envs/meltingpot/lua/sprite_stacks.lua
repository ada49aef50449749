-- Gives each RGB observation a twin, `<name>.STACKS`: the sprites that the engine would blend
-- into each of its tiles, as [row, column, layer]. Most of a frame's cost is that blending.

local tile = require 'system.tile'
local Scene, blending = tile.Scene, true

function tile.Scene(kwargs)
  local scene = Scene(kwargs)
  return {
      shape = function() return scene:shape() end,
      render = function(_, stacks) return blending and scene:render(stacks) or stacks end,
  }
end

return function(api)
  local init = api.init
  function api:init(kwargs)
    init(self, kwargs)
    local specs = self._observations
    for index = 1, #specs do
      local pixels = specs[index]
      if pixels.name:match('%.RGB$') then
        specs[#specs + 1] = {
            name = pixels.name .. '.STACKS',
            type = 'tensor.Int32Tensor',
            shape = {0, 0, 0},
            func = function(grid)
              blending = false
              local stacks = pixels.func(grid)
              blending = true
              return stacks
            end,
        }
      end
    end
  end
end
