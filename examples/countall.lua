-- Counts the block events by device, action and direction, as `ktrail io count` does.
--   ktrail script countall.lua --live -d /dev/sda
local rows, by_key = {}, {}

ktrail.on("block.queue, block.getrq, block.insert, block.issue, block.complete, block.*merge,"
          .. "block.split, block.remap, block.requeue, block.*plug", function(e)
  local action = e.timer and "unplug_timer" or e.event:sub(#"block." + 1)
  local key = table.concat({e.device or "", action, e.op or "", e.rw or ""}, " ")
  local row = by_key[key]
  if not row then
    row = {key = key, device = e.device, action = action, op = e.op, rw = e.rw,
           count = 0, bytes = 0}
    by_key[key], rows[#rows + 1] = row, row
  end
  row.count, row.bytes = row.count + 1, row.bytes + (e.bytes or 0)
end)

ktrail.on("end", function()
  table.sort(rows, function(a, b) return a.key < b.key end)
  ktrail.table({"device", "action", "op", "rw", "count", "bytes:size"}, rows)
end)
