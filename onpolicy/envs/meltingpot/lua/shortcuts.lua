-- Skips work in Melting Pot 2.4.1 that no observation, reward or random draw depends on.

local modules = 'meltingpot.lua.modules.'
local BaseSimulation = require(modules .. 'base_simulation').BaseSimulation
local GameObject = require(modules .. 'game_object').GameObject
local components = package.loaded['components']

-- Most of a stock reset formats tables for debug messages that are never printed.
require('common.helpers').tostring = function() return '' end

-- Every object draws its sprites again, and the last drawing of a name is the one that stays.
local addSprites = BaseSimulation.addSprites
function BaseSimulation:addSprites(tileSet)
  local calls, lastCall, recorder = {}, {}, {}
  for _, method in ipairs{'addColor', 'addShape'} do
    recorder[method] = function(_, name, ...)
      calls[#calls + 1] = {method, name, ...}
      lastCall[name] = #calls
    end
  end
  addSprites(self, recorder)
  for index, call in ipairs(calls) do
    if lastCall[call[2]] == index then tileSet[call[1]](tileSet, unpack(call, 2)) end
  end
end

-- Callbacks for every beam and contact are made for each state, then dropped if unused.
local addTypeCallbacks = GameObject.addTypeCallbacks
function GameObject:addTypeCallbacks(callbacks)
  local hits, contacts = self._hitsTable, self._contactsTable
  if not self:hasComponentWithFunction('onHit') then self._hitsTable = {} end
  if not (self:hasComponentWithFunction('onEnter') or self:hasComponentWithFunction('onExit')) then
    self._contactsTable = {}
  end
  addTypeCallbacks(self, callbacks)
  self._hitsTable, self._contactsTable = hits, contacts
end

-- An object's components are fixed once it is built, so they need sorting only once.
function GameObject:_doOnAllComponents(func)
  self._ordered = self._ordered or self:getComponents()
  local results = {}
  for _, component in ipairs(self._ordered) do
    results[#results + 1] = func(component) or nil
  end
  return results
end

-- These two build their error messages on every call.
function GameObject:hasComponent(name) return self._components[name] ~= nil end
function GameObject:getComponent(name)
  return (self._components[name] or error('Component does not exist: ' .. name))[1]
end

-- The innermost loop, without the check for string keys that the ordered `pairs` makes.
function GameObject:update()
  local updating = self._components_by_function.update
  for i = 1, updating and #updating or 0 do updating[i]:update() end
end

-- Territory's indicators set their state on every frame, changed or not.
if components.RewardIndicator and components.Resource then
  function components.RewardIndicator:update()
    self._resource = self._resource or self._pairedResource:getComponent('Resource')
    local state = 'inactive'
    if self._resource:getRewardingStatus() == 'active' then
      state = 'dry_' .. self._pairedResource:getState()
    end
    if state ~= self._shown then
      self._shown = state
      self.gameObject:setState(state)
    end
  end
end

-- Allelopathic harvest's berries each count the berries of their colour on every frame.
-- They are all made from the same rates, and ripening does not change the count.
if components.Regrowth and components.Berry then
  local byColour
  local update, getProbability = BaseSimulation.update, components.Regrowth.getProbability
  function BaseSimulation:update(grid)
    byColour = {}
    update(self, grid)
  end
  function components.Regrowth:getProbability()
    local colour = self.gameObject:getComponent('Berry'):getBerryColorId()
    byColour[colour] = byColour[colour] or getProbability(self)
    return byColour[colour]
  end
end
