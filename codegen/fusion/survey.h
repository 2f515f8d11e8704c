/* What each temporary of a program costs, and how it is read. */
#ifndef TW_CODEGEN_FUSION_SURVEY_H
#define TW_CODEGEN_FUSION_SURVEY_H

#include "codegen/fusion/maker.h"

/* A long reduction inside another counts as a temporary too, over the indices that are free in it.
 */
typedef struct {
    const tw_stage *stage;
    int number;          /* below tw_survey.count */
    int depth;           /* the loops around its definition */
    int reads;           /* the places that read it */
    int sums;            /* long reductions in its own formula, outside any other */
    bool has_reduction;  /* of any length */
    bool is_costly;      /* it, or something that it reads, has a long reduction */
    bool is_factor;      /* a contraction that only another reads, so they may be reordered */
    bool is_unnamed;     /* an inner reduction */
    bool is_turned;      /* some read takes its indices in another order */
    bool strays;         /* it may be read outside its ranges */
    double operations;   /* for one element, with what is not costly written out */
    double inlined_axes; /* the indices of its reductions, with every temporary written out */
    double bytes;        /* of all its elements; 0 if unknown */
    double bytes_below;  /* of the largest temporary with a long reduction that it leads to */
    const tw_expr *kept; /* its new formula, once it has been stored whole or merged */

    int mark, reached; /* `reached` of its reads lie in the statements that are numbered `mark` */
    bool is_private;   /* all of them do */
    int visit;
} tw_facts;

typedef struct {
    const tw_program *program;
    int count;
    tw_facts *stages;           /* by stage id */
    tw_facts **unnamed;         /* by expression id */
    bool *is_counter;           /* by index id */
    int long_terms;             /* a reduction of more terms is long */
    const bool *is_written_out; /* by expression id */
    int visit;
} tw_survey;

tw_survey tw_survey_make(tw_arena *arena, const tw_program *program, int long_terms);

bool tw_survey_is_long(const tw_survey *survey, const tw_expr *expr);

/* Those of the temporary that `expr` reads or is, or NULL. */
tw_facts *tw_survey_find(const tw_survey *survey, const tw_expr *expr);

/* Whether a statement reads what `writer` assigns or defines, even through temporaries. */
bool tw_survey_depends(tw_survey *survey, const tw_statement *statement, const tw_stage *writer);

/* The vector instructions that one operation takes. */
double tw_operation_cost(const tw_expr *expr);

#endif
