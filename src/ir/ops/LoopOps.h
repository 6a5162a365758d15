#pragma once

#include "ir/ops/GraphOps.h"

#define GET_OP_CLASSES
#include "ir/LoopOps.h.inc"
