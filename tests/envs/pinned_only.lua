-- Runs a stock level with nothing changed but the order of tables that have string keys.
local stockPairs = pairs
function pairs(t)
  local numbers, strings = {}, {}
  for key in stockPairs(t) do
    table.insert(type(key) == 'string' and strings or numbers, key)
  end
  if #strings == 0 then return stockPairs(t) end
  table.sort(numbers)
  table.sort(strings)
  local function visit()
    local key = table.remove(numbers, 1) or table.remove(strings, 1)
    if key == nil then return nil end
    if rawget(t, key) == nil then return visit() end
    return key, rawget(t, key)
  end
  return visit
end

return function(folder)
  package.path = folder .. '/?.lua;' .. package.path
  return dofile(folder .. '/init.lua')
end
