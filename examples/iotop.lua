-- The processes that cause the most disk I/O, as `ktrail io top` shows them. A buffered write
-- counts for the process that made it, not for the kernel thread that wrote it back.
--   ktrail script iotop.lua -a --arg interval=2s --arg top=10
local top = tonumber(ktrail.args.top) or 20
local interval = ktrail.args.interval or ktrail.info().live and "5s"
local rows, by_key = {}, {}

ktrail.on("block.extent", function(e)
  if e.op ~= "read" and e.op ~= "write" then return end
  local key = table.concat({e.device, e.kind, e.owner_task or "", e.owner_comm or ""}, " ")
  local row = by_key[key]
  if not row then
    row = {device = e.device, kind = e.kind, task = e.owner_task, pid = e.owner_pid,
           comm = e.owner_comm, read_bytes = 0, write_bytes = 0}
    by_key[key], rows[#rows + 1] = row, row
  end
  row[e.op .. "_bytes"] = row[e.op .. "_bytes"] + e.bytes
end)

local function show()
  if #rows == 0 then return end
  table.sort(rows, function(a, b)
    return a.read_bytes + a.write_bytes > b.read_bytes + b.write_bytes
  end)
  ktrail.table({"device", "kind", "task", "pid", "comm", "read_bytes:size", "write_bytes:size"},
               table.move(rows, 1, math.min(top, #rows), 1, {}))
  rows, by_key = {}, {}
end

if interval then ktrail.every(interval, show) end
ktrail.on("end", show)
