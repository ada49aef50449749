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

return function(t)
  local strings, others = false, false
  for key in next, t do
    if type(key) == 'string' then strings = true else others = true end
  end
  if not strings then return next, t, nil end

  local keys, position = {}, 0
  for key in next, t do keys[#keys + 1] = key end
  sort(keys, others and numbersFirst or nil)
  return function()
    for i = position + 1, #keys do
      local value = rawget(t, keys[i])
      -- The loop's body may have removed this entry.
      if value ~= nil then
        position = i
        return keys[i], value
      end
    end
  end
end
