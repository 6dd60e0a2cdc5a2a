-- Speculative tracing: keeps the last block events, and prints them when an I/O took too long.
-- `ktrail watch --when 'ios.q2c > 1s'` does the same, and also catches an I/O that never ends.
--   ktrail script spectest.lua --arg limit=200ms --arg last=30 --live -d /dev/sda
local limit = ktrail.duration(ktrail.args.limit or "1s")
local recent = ktrail.ring(tonumber(ktrail.args.last) or 15)

ktrail.on("block", function(e) recent:add(e) end)

ktrail.on_result("ios", function(io)
  if not io.q2c or io.q2c <= limit then return end
  local show = ktrail.format_duration
  ktrail.printf("%s at sector %d on %s, queued at %s: q2c %s = q2d %s + d2c %s\n", io.op, io.sector,
                io.device, ktrail.format_time(io.time), show(io.q2c), show(io.q2d), show(io.d2c))
  recent:print()
  ktrail.exit(0)
end)
