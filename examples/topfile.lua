-- Bytes read from and written to disk by file, as `ktrail io files` shows them, for all programs
-- or for one.
--   ktrail script topfile.lua --arg comm=cc1 -- make
local rows, by_key = {}, {}

ktrail.on("block.extent", function(e)
  if e.op ~= "read" and e.op ~= "write" then return end
  if ktrail.args.comm and e.owner_comm ~= ktrail.args.comm then return end
  local key = table.concat({e.device, e.kind, e.inode or "", e.path or ""}, " ")
  local row = by_key[key]
  if not row then
    row = {device = e.device, kind = e.kind, inode = e.inode, path = e.path,
           read_bytes = 0, write_bytes = 0}
    by_key[key], rows[#rows + 1] = row, row
  end
  row[e.op .. "_bytes"] = row[e.op .. "_bytes"] + e.bytes
end)

ktrail.on("end", function()
  if #rows == 0 then io.stderr:write("no I/O of files: only ktrail's own captures name them\n") end
  table.sort(rows, function(a, b)
    return a.read_bytes + a.write_bytes > b.read_bytes + b.write_bytes
  end)
  ktrail.table({"device", "kind", "inode", "read_bytes:size", "write_bytes:size", "path"}, rows)
end)
