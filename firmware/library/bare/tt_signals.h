/* tt_input and tt_output are declared in trimtab_loop.h. */
#include "trimtab_loop.h"
