-- `pairs`, in an order that is the same in every Lua state.
--
-- LuaJIT hashes strings differently in each state, which reorders spawning, updaters of equal
-- priority and several games' own rules. A table with string keys is therefore visited in
-- sorted order, numbers first. Any other keeps Lua's own order, which is repeatable.

local next, rawget, type, sort = next, rawget, type, table.sort

local function numbersFirst(a, b)
  if type(a) == type(b) then return a < b end
  return type(a) == 'number'
end

local function needsSorting(t)
  for key in next, t do
    if type(key) == 'string' then return next(t, (next(t))) ~= nil end
  end
  return false
end

return function(t)
  if not needsSorting(t) then return next, t, nil end

  local keys, count, order, position = {}, 0, nil, 0
  for key in next, t do
    count = count + 1
    keys[count] = key
    if type(key) ~= 'string' then order = numbersFirst end
  end
  sort(keys, order)
  return function()
    for i = position + 1, count do
      local value = rawget(t, keys[i])
      -- The loop's body may have removed this entry.
      if value ~= nil then
        position = i
        return keys[i], value
      end
    end
  end
end
