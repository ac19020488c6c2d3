/* The dual rule's passes over the slots. Each acts on the lanes that are `chosen`. */
#ifndef HL_PROXIMAL_H
#define HL_PROXIMAL_H

#include "hingeline.h"

void hl_retune(const hl_dual *);
void hl_move_centre(const hl_dual *);
void hl_centre_on_mean(const hl_dual *);
void hl_take_snapshot(const hl_dual *);
void hl_measure_residual(const hl_dual *);

#endif
