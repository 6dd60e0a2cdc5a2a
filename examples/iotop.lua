-- The processes that cause the most disk I/O, as `ktrail io top` shows them. A buffered write
-- counts for the process that made it, not for the kernel thread that wrote it back.
--   ktrail script iotop.lua -a --arg interval=2s --arg top=10
local top = tonumber(ktrail.args.top) or 20
local interval = ktrail.args.interval or ktrail.info().live and "5s"
local rows, by_key = {}, {}

local function charge(e, kind, task, pid, comm)
  if e.op ~= "read" and e.op ~= "write" or e.bytes == 0 then return end
  local key = table.concat({e.device, kind, task or "", comm or ""}, " ")
  local row = by_key[key]
  if not row then
    row = {device = e.device, kind = kind, task = task, pid = pid, comm = comm,
           read_bytes = 0, write_bytes = 0}
    by_key[key], rows[#rows + 1] = row, row
  end
  row[e.op .. "_bytes"] = row[e.op .. "_bytes"] + e.bytes
end

ktrail.on("block.extent", function(e)
  charge(e, e.kind, e.owner_task, e.owner_pid, e.owner_comm)
end)
-- Another tracer's file has no extents, and tells only who queued an I/O.
ktrail.on("block.queue", function(e)
  if e.io then return end
  charge(e, e.rw:find("M") and "metadata" or "unknown", e.task, e.pid or e.tid, e.comm)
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
