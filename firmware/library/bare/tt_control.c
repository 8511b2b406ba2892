/* The bare tick by itself, for a program that includes tt_control.h. No other needs this file. */
#include "tt_control.h"

#define TRIMTAB_BARE
#include "trimtab_loop.c"
