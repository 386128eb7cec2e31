// Faults that a test can plant through the environment; see README.md.
#pragma once

#include <typeinfo>

namespace simt {

// The value of SIMT_LOSE, or null. A test may assign to it.
const char*& lost_kernels();

// Whether this launch of a kernel, known by its type, is to do nothing.
bool loses_launch(const std::type_info& kernel);

// Of the emulated cards, such as 75 for 7.5. A test may assign to it.
int& compute_capability();

enum class GraphFault { none, replay, instantiation };
GraphFault graph_fault();

}  // namespace simt
