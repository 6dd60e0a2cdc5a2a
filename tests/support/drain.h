/* Reads a source to its end as `report` would, for fuzz targets. */
#pragma once

#include "event/source.h"

/* Takes the source over; it may be NULL. Each event is written as text, and the text dropped. */
void drain_source(struct source *source);
