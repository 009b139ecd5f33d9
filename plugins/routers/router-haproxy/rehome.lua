-- HAProxy's half of router-haproxy. It holds the requests of a paused host, and keeps the map of routes in
-- its file, which HAProxy by itself only reads. A request that is not held runs none of this.
--
-- A route is "ADDRESS,PORT", or "ADDRESS,PORT,PAUSE" while it is paused; PAUSE is new for each pause.

local path = assert(os.getenv("REHOME_MAP"), "set REHOME_MAP before lua-load")
local hold_limit = assert(tonumber(os.getenv("REHOME_HOLD_SECONDS") or ""), "set REHOME_HOLD_SECONDS")
local follow_interval_ms = 100
-- A saved route is padded to this, which any later one fits.
local route_width = 80

local function read_file()
  local file, problem = io.open(path)
  if not file then return nil, problem end
  local content = file:read("a")
  file:close()
  return content, "cannot read " .. path
end

local function replace_file(content)
  -- Two processes may be saving during a reload.
  local temporary = string.format("%s.%d", path, core.get_info().Pid)
  local file, problem = io.open(temporary, "w")
  if not file then return nil, problem end
  local written = file:write(content)
  if file:close() and written and os.rename(temporary, path) then return true end
  os.remove(temporary)
  return nil, "cannot write " .. path
end

local function overwrite(offset, bytes)
  local file, problem = io.open(path, "r+")
  if not file then return nil, problem end
  local written = file:seek("set", offset) and file:write(bytes)
  return file:close() and written and true, "cannot write " .. path
end

-- As in HAProxy, a host's first line counts.
local function entries_in(content)
  local entries = {}
  for host, route in ("\n" .. content):gmatch("\n[ \t]*([^#%s]%S*)[ \t]+(%S+)") do
    entries[host] = entries[host] or route
  end
  return entries
end

local function line_pattern(host)
  return "\n[ \t]*" .. host:gsub("%p", "%%%0") .. "[ \t][^\n]*"
end

-- Every other line stays as it is.
local function with_entry(content, host, entry)
  local line = "\n" .. entry
  local changed, count = ("\n" .. content):gsub(line_pattern(host), function() return line end)
  if count == 0 then changed = changed:gsub("\n$", "") .. line .. "\n" end
  return changed:sub(2)
end

-- HAProxy interrupts long Lua code to run other Lua code, but not while a C function such as gsub calls it.
local function uninterrupted(work, ...)
  local arguments, results = {...}, nil
  string.gsub(" ", " ", function() results = table.pack(work(table.unpack(arguments))) end)
  return table.unpack(results, 1, results.n)
end

-- The file as this process last saw it. It is read before the map is, so no change falls between the two.
local known = assert(read_file())
local routes = Map.new(path, Map._str)

-- Takes over what others have changed in the file: an operator, or the other process of a reload. The old
-- process has lost its admin socket, and learns only in this way that the requests it holds may go.
local function follow_file()
  local content, problem = read_file()
  if not content then return nil, problem end
  if content ~= known then
    -- A read that raced a write may be torn, but two that agree are not.
    if content ~= read_file() then return nil, path .. " is being changed" end
    local before, after = entries_in(known), entries_in(content)
    known = content
    for host, route in pairs(after) do
      if route ~= before[host] then core.set_map(path, host, route) end
    end
    for host in pairs(before) do
      if not after[host] then core.del_map(path, host) end
    end
  end
  return true
end

local function save_removal(host)
  local content = ("\n" .. known):gsub(line_pattern(host), ""):sub(2)
  if content == known or routes:lookup(host) then return true end
  local written, failure = replace_file(content)
  if written then known = content end
  return written, failure
end

local function save(host)
  local route = routes:lookup(host)
  local followed, problem = follow_file()
  if not followed then return nil, problem end
  if not route then return save_removal(host) end
  if routes:lookup(host) ~= route then core.set_map(path, host, route) end
  local entry = string.format("%s %-" .. route_width .. "s", host, route)
  local at = ("\n" .. known):find("\n" .. host .. " ", 1, true)
  local content, written, failure
  -- Replacing the file waits for the disk, and HAProxy with it. A host needs that once, to pad its line.
  if at and known:find("\n", at, true) == at + #entry then
    content = known:sub(1, at - 1) .. entry .. known:sub(at + #entry)
    written, failure = overwrite(at - 1, entry)
  else
    content = with_entry(known, host, entry)
    written, failure = replace_file(content)
  end
  if written then known = content end
  return written, failure
end

-- HAProxy checks no level for a Lua command, so neither of these changes a route.
core.register_cli({"rehome", "show"}, "rehome show <host> : show the map and the host's route",
  function(applet, _, _, host)
    applet:send(string.format("route %s %s\n", path, routes:lookup(host or "") or "none"))
  end)

core.register_cli({"rehome", "save"}, "rehome save <host> : write the host's route to the map's file",
  function(applet, _, _, host)
    local saved, problem = uninterrupted(save, host or "")
    applet:send(saved and "saved\n" or problem .. "\n")
  end)

core.register_task(function()
  while true do
    core.msleep(follow_interval_ms)
    uninterrupted(follow_file)
  end
end)

local function seconds()
  local now = core.now()
  return now.sec + now.usec / 1e6
end

-- Leaves the route to take in txn.route, and unsets txn.pause unless the request has waited too long.
core.register_action("rehome_hold", {"http-req"}, function(txn)
  local host, paused = txn:get_var("txn.host"), txn:get_var("txn.route")
  local began, waited = seconds(), 0
  while waited < hold_limit do
    -- Lua cannot be woken, so it looks: each 2 ms, or each 1% of its wait, which keeps a long pause cheap.
    core.msleep(math.min(100, math.max(2, math.floor(waited * 10))))
    local route = routes:lookup(host)
    if not route then return end
    -- A later pause counts this request as in flight and waits for it, so that is no reason to stay.
    if route:match(",.*,(.*)") ~= paused:match(",.*,(.*)") then
      txn:set_var("txn.route", route)
      txn:unset_var("txn.pause")
      return
    end
    waited = seconds() - began
  end
end)
