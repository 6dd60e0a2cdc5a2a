-- Each read call, with the steps of the disk I/O that it started and the time since the line
-- before, like `ktrail io reads`. A file is named by the end of its path.
--   ktrail script traceread.lua --arg file=module.c -- cat kernel/module.c
local file = ktrail.args.file
local steps = {}                    -- by thread: what its reads from disk did since its last call
local of_io, of_request = {}, {}    -- the list in `steps` that each belongs to

ktrail.on("block.queue, block.getrq, block.*merge, block.insert, block.issue, block.complete",
          function(e)
  if e.event == "block.queue" and e.op == "read" and e.io and e.tid then
    steps[e.tid] = steps[e.tid] or {}
    of_io[e.io] = steps[e.tid]
  end
  local list = of_io[e.io] or of_request[e.request]
  if not list then return end
  if e.request then of_request[e.request] = not e.last and list or nil end
  list[#list + 1] = {e.time, ("%s sector %d, %d bytes"):format(e.event, e.sector, e.bytes)}
end)

ktrail.on_result("ios", function(io)
  local list, show = of_io[io.id], ktrail.format_duration
  of_io[io.id] = nil
  if not list then return end
  list[#list + 1] = {ktrail.now(), ("done sector %d, q2d %s, d2c %s, q2c %s"):format(
    io.sector, show(io.q2d), show(io.d2c), show(io.q2c))}
end)

ktrail.on("file.read, process.exit", function(e)
  local list = steps[e.tid] or {}
  steps[e.tid] = nil
  if not e.duration or file and (e.path or ""):sub(-#file) ~= file then return end
  local before = e.time - e.duration
  local function line(time, text)
    ktrail.printf("%14s %9s  %s\n", ktrail.format_time(time),
                  ktrail.format_duration(time - before), text)
    before = time
  end
  line(before, ("read %s(%s) %s, offset %s, count %s"):format(
    ktrail.escape(e.comm or "?"), e.tid, ktrail.escape(e.path or "?"), e.offset, e.count))
  for _, step in ipairs(list) do
    if step[1] >= before then line(step[1], "  " .. step[2]) end
  end
  line(e.time, "return " .. e.ret)
end)
