# Prints the frames at a program's first fsync as JSON, each as [function, line, address].
set debuginfod enabled off
set backtrace past-main on
set backtrace past-entry on
handle SIGUSR1 nostop noprint pass
catch syscall fsync
run
python
import json
frames, frame = [], gdb.newest_frame()
while frame:
    if frame.type() != gdb.TAILCALL_FRAME:
        name = "<signal handler called>" if frame.type() == gdb.SIGTRAMP_FRAME else frame.name()
        frames.append([name, frame.find_sal().line, frame.pc()])
    frame = frame.older()
print("FRAMES", json.dumps(frames))
end
kill
