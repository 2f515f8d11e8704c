/* Loads of the fields of records, where each lane has a record of its own. */
#ifndef TW_CODEGEN_RECORDS_H
#define TW_CODEGEN_RECORDS_H

#include "codegen/frame.h"

/* As tw_sources_load. NULL unless all the vectors are fields that lie side by side, half a vector's
 * length of them or more. */
tw_id *tw_records_load(const tw_frame *frame, const tw_site *site, const tw_whence *sources,
                       int requests);

#endif
