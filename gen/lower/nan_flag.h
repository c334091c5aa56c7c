/* x86's max drops a NaN, but raises a flag that stays up. So a box learns of its NaNs for nothing. */
#ifndef POOLC_LOWER_NAN_FLAG_H
#define POOLC_LOWER_NAN_FLAG_H

#include "gen/lower/stage.h"

/* Whether the stage is to run a max that drops NaN first. */
bool may_lose_nan(const struct stage *stage);

/* If the flag can serve the stage, takes it over from the caller until it is given back. */
void borrow_nan_flag(struct stage *stage);
void return_nan_flag(const struct stage *stage);

/* Whether a max may have dropped a NaN since the flag was last lowered. */
struct ir_node *nan_flag_is_up(const struct stage *stage);

/* Does nothing unless the flag is borrowed. */
void lower_nan_flag(const struct stage *stage);

#endif
