// Graphs and their execution.
#include <algorithm>
#include <fstream>
#include <list>
#include <set>
#include <utility>

#include "tests/emulator/controls.h"
#include "tests/emulator/faults.h"
#include "tests/emulator/runtime.h"

// The node that CUDA's headers leave opaque.
struct CUgraphNode_st {
  std::size_t index;
  simt::Nodes after;
  simt::Work work;
  std::int64_t kernels_so_far;  // On the longest path to this node.
};

namespace simt {
namespace {

struct Graph {
  std::list<CUgraphNode_st> nodes;
};

struct Executable {
  std::shared_ptr<Work> run;
  std::shared_ptr<Task> last_launch;
};

struct Graphs {
  Registry<cudaGraph_t, Graph> graphs;
  Registry<cudaGraphExec_t, Executable> executables;
};

Graphs& state() { return global<Graphs>(); }

// A copy of the graph that runs without it.
Work compile(const Graph& graph) {
  struct Step {
    std::vector<std::size_t> after;
    Work work;
  };
  std::vector<Step> steps;
  for (const CUgraphNode_st& node : graph.nodes) {
    Step& step = steps.emplace_back(Step{{}, node.work});
    for (cudaGraphNode_t earlier : node.after) step.after.push_back(earlier->index);
  }
  return [steps = std::move(steps), has_run = false]() mutable {
    ++counters().graph_launches;
    if (std::exchange(has_run, true) && graph_fault() == GraphFault::replay) steps.back().work = [] {};
    Tasks tasks;
    for (const Step& step : steps) {
      Tasks after;
      for (const std::size_t index : step.after) after.push_back(tasks[index]);
      tasks.push_back(std::make_shared<Task>(Task{std::move(after), std::cref(step.work)}));
    }
    run_tasks(tasks, tasks);
    if (const char* log = std::getenv("SIMT_GRAPH_LOG")) std::ofstream(log, std::ios::app) << "ran\n";
  };
}

}  // namespace

cudaGraph_t create_graph() { return state().graphs.add(); }

void destroy_graph(cudaGraph_t graph) { state().graphs.remove(graph); }

cudaGraphNode_t add_node(cudaGraph_t graph, Nodes after, Work work, bool is_kernel) {
  std::int64_t before = 0;
  for (cudaGraphNode_t earlier : after) before = std::max(before, earlier->kernels_so_far);
  auto& nodes = state().graphs[graph].nodes;
  return &nodes.emplace_back(
      CUgraphNode_st{nodes.size(), std::move(after), std::move(work), before + is_kernel});
}

bool lead_to(const Nodes& nodes, Nodes last) {
  std::set<cudaGraphNode_t> reached;
  while (!last.empty()) {
    cudaGraphNode_t node = last.back();
    last.pop_back();
    if (reached.insert(node).second) last.insert(last.end(), node->after.begin(), node->after.end());
  }
  return std::all_of(nodes.begin(), nodes.end(),
                     [&](cudaGraphNode_t node) { return reached.contains(node); });
}

}  // namespace simt

using namespace simt;

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { destroy_graph(graph); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return call([&] {
    require(graph_fault() != GraphFault::instantiation, cudaErrorNotSupported);
    ++counters().graphs_made;
    counters().longest_path = 0;
    for (const CUgraphNode_st& node : state().graphs[graph].nodes)
      counters().longest_path = std::max(counters().longest_path, node.kernels_so_far);
    *executable = state().executables.add({std::make_shared<Work>(compile(state().graphs[graph])), nullptr});
  });
}

// Launches of one executable follow each other, on whichever streams, and outlive its destruction.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] {
    Executable& instance = state().executables[executable];
    const auto launch = [run = instance.run] { (*run)(); };
    enqueue_after(stream, launch, instance.last_launch);
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] { state().executables.remove(executable); });
}
