// Graphs, their IF nodes, and their execution.
#include <list>
#include <optional>
#include <set>

#include "tests/emulator/controls.h"
#include "tests/emulator/intrinsics.h"
#include "tests/emulator/runtime.h"

// The node that CUDA's headers leave opaque.
struct CUgraphNode_st {
  std::size_t index;
  simt::Nodes after;
  simt::Work work;
  cudaGraphConditionalHandle condition = 0;
  cudaGraph_t body = nullptr;  // Of an IF node.
};

namespace simt {
namespace {

// Without a default, a condition is undefined at each launch until a kernel sets it.
using Conditions = std::map<cudaGraphConditionalHandle, std::optional<unsigned>>;

struct Graph {
  std::list<CUgraphNode_st> nodes;
  cudaGraph_t parent = nullptr;
  Conditions conditions;
  std::set<cudaGraphConditionalHandle> unattached;
  std::weak_ptr<void> instance;
};

struct Executable {
  std::shared_ptr<Work> run;
  std::shared_ptr<Task> last_launch;
  std::shared_ptr<void> lifetime = std::make_shared<char>();
};

struct Graphs {
  Registry<cudaGraph_t, Graph> graphs;
  Registry<cudaGraphExec_t, Executable> executables;
  cudaGraphConditionalHandle last_handle = 0;
  Conditions running;  // Of the graph that is running now.
};

Graphs& state() { return global<Graphs>(); }

// A copy of the graph that runs without it. Gathers the initial values of the conditions, nested ones too.
Work compile(const Graph& graph, Conditions& conditions) {
  require(graph.unattached.empty(), cudaErrorInvalidValue, "a conditional handle belongs to no node");
  conditions.insert(graph.conditions.begin(), graph.conditions.end());
  struct Step {
    std::vector<std::size_t> after;
    Work work;
  };
  std::vector<Step> steps;
  for (const CUgraphNode_st& node : graph.nodes) {
    Step& step = steps.emplace_back(Step{{}, node.work});
    for (cudaGraphNode_t earlier : node.after) step.after.push_back(earlier->index);
    if (node.body == nullptr) continue;
    step.work = [handle = node.condition, body = compile(state().graphs[node.body], conditions)] {
      const std::optional<unsigned> value = state().running.at(handle);
      if (!value) fail("an IF node ran before its condition was set");
      if (*value != 0) body();
    };
  }
  return [steps = std::move(steps)] {
    Tasks tasks;
    for (const Step& step : steps) {
      Tasks after;
      for (const std::size_t index : step.after) after.push_back(tasks[index]);
      tasks.push_back(std::make_shared<Task>(Task{std::move(after), std::cref(step.work)}));
    }
    run_tasks(tasks, tasks);
  };
}

// A handle serves one node, in the graph that it was made for or in a body within that.
void attach(cudaGraphConditionalHandle handle, cudaGraph_t graph) {
  for (; graph != nullptr; graph = state().graphs[graph].parent) {
    if (state().graphs[graph].unattached.erase(handle) == 1) return;
  }
  throw Error{cudaErrorInvalidValue, "a conditional handle is of another graph, or has a node already"};
}

}  // namespace

cudaGraph_t create_graph() { return state().graphs.add(); }

void destroy_graph(cudaGraph_t graph) {
  for (const CUgraphNode_st& node : state().graphs.remove(graph).nodes) {
    if (node.body != nullptr) destroy_graph(node.body);
  }
}

bool is_conditional_body(cudaGraph_t graph) { return state().graphs[graph].parent != nullptr; }

Nodes checked_nodes(cudaGraph_t graph, const cudaGraphNode_t* nodes, std::size_t count) {
  std::set<cudaGraphNode_t> unused;
  for (CUgraphNode_st& node : state().graphs[graph].nodes) unused.insert(&node);
  for (std::size_t index = 0; index < count; ++index) {
    require(unused.erase(nodes[index]) == 1, cudaErrorInvalidValue, "a dependency is repeated or foreign");
  }
  return {nodes, nodes + count};
}

cudaGraphNode_t add_node(cudaGraph_t graph, Nodes after, Work work) {
  auto& nodes = state().graphs[graph].nodes;
  return &nodes.emplace_back(CUgraphNode_st{nodes.size(), std::move(after), std::move(work)});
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

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call([&] {
    require(flags == 0, cudaErrorInvalidValue, "a graph takes no flags");
    *graph = create_graph();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] {
    require(!is_conditional_body(graph), cudaErrorInvalidValue, "a conditional body belongs to its node");
    destroy_graph(graph);
  });
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph,
                                             unsigned initial_value, unsigned flags) {
  return call([&] {
    Graph& owner = state().graphs[graph];
    *handle = ++state().last_handle;
    owner.conditions[*handle] =
        flags == cudaGraphCondAssignDefault ? std::optional(initial_value) : std::nullopt;
    owner.unattached.insert(*handle);
  });
}

void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value) {
  if (!state().running.contains(handle)) fail("a kernel set a condition that is not of its own graph");
  state().running[handle] = value;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* after,
                             SIMT_SINCE_CUDA_13(const cudaGraphEdgeData*) size_t count,
                             cudaGraphNodeParams* parameters) {
  return call([&] {
    cudaConditionalNodeParams& conditional = parameters->conditional;
    require(parameters->type == cudaGraphNodeTypeConditional && conditional.type == cudaGraphCondTypeIf &&
                conditional.size == 1,
            cudaErrorNotSupported, "only IF nodes with one body are emulated");
    Nodes dependencies = checked_nodes(graph, after, count);
    attach(conditional.handle, graph);
    CUgraphNode_st& node = *add_node(graph, std::move(dependencies), {});
    node.condition = conditional.handle;
    node.body = create_graph();
    state().graphs[node.body].parent = graph;
    conditional.phGraph_out = &node.body;
    *added = &node;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t handle,
                                 unsigned long long /*flags*/) {
  return call([&] {
    Graph& graph = state().graphs[handle];
    require(graph.parent == nullptr, cudaErrorInvalidValue, "a conditional body cannot be instantiated");
    require(graph.conditions.empty() || graph.instance.expired(), cudaErrorNotSupported,
            "a graph with conditional nodes may have only one instance at a time");
    Conditions conditions;
    const Work nodes = compile(graph, conditions);
    Executable instance;
    instance.run = std::make_shared<Work>([=] {
      ++counters().graph_launches;
      state().running = conditions;
      nodes();
      state().running.clear();
    });
    graph.instance = instance.lifetime;
    *executable = state().executables.add(std::move(instance));
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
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
