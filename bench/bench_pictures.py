"""What the HTML report and the Perfetto timeline cost, beside the text that they replace."""

from framework import KTRAIL, benchmark
from recordings import long_flood

MEMORY_LIMIT = 256 << 20


@benchmark
def html(bench):
    trace, page = long_flood(bench), bench.dir / "report.html"
    ours, summary, why = bench.race([KTRAIL, "export", "--to", "html", "-o", page, trace],
                                    [KTRAIL, "summary", trace], [KTRAIL, "why", trace])
    bench.row("export to HTML", ours.wall, "s", peer=("summary and why", summary.wall + why.wall),
              ratio_at_most=1.5, note=f"{bench.info(trace)['events']:,} events")
    bench.row("size of the HTML file", page.stat().st_size, "B", at_most=2 << 20)
    bench.row("peak memory of export to HTML", ours.rss, "B", at_most=MEMORY_LIMIT)


@benchmark
def perfetto(bench):
    trace = long_flood(bench)
    ours, report = bench.race([KTRAIL, "export", "--to", "perfetto", trace],
                              [KTRAIL, "report", trace])
    bench.row("export to Perfetto", ours.wall, "s", peer=("report", report.wall), ratio_at_most=2,
              note=f"{bench.info(trace)['events']:,} events; both write to /dev/null")
    bench.row("peak memory of export to Perfetto", ours.rss, "B", at_most=MEMORY_LIMIT)
