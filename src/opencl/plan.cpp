// Checks the tensors, and runs the product block by block. Each block has a recipe of its own,
// since that depends on where its tensors lie.
#include "opencl/plan.hpp"

#include "backend/tensors.hpp"
#include "opencl/launch.hpp"
#include "opencl/passes.hpp"

namespace tilemul::opencl {
namespace {

class OpenClPlan final : public DevicePlan {
 public:
  OpenClPlan(const Problem& problem, const DeviceRequest& request)
      : problem_(problem),
        request_(request),
        target_(targets()[request.device]),
        arithmetic_(choose_arithmetic(problem, request.determinism, target_)),
        whole_(whole_block(batch_of(problem), problem.m, problem.n, problem.k)),
        // Half the budget leaves the recipe a choice.
        first_(first_block(whole_, span_depth, size_of(arithmetic_.real_type),
                           target_.buffer_budget / 2)) {
    if (problem.empty()) return;
    static std::byte anywhere;
    BoundTensors tensors{{&anywhere, &anywhere, &anywhere, &anywhere, {}}, std::nullopt};
    tensors.attribute_tensors.fill(&anywhere);
    Placer placer(nullptr);
    usual_ = choose_recipe(*task_for(problem, arithmetic_, tensors, first_, &anywhere, placer),
                           arithmetic_, request, target_, placer);
  }

  void run(const DeviceTensors& given, void* stream, std::byte* workspace) const override {
    guarded([&] {
      const std::shared_ptr<Queue> queue = Queue::of(target_, stream);
      require_all_reachable(given, workspace, queue->context()());
      const auto lock = queue->lock();
      // Where such a buffer really lies is the driver's secret.
      if (workspace != nullptr && allocation_at(workspace)->misalignment != 0) workspace = nullptr;
      run_blocks(given, workspace, *queue);
      queue->commands().flush();
      queue->trim_scratch();
    });
  }

  [[nodiscard]] Index workspace_bytes() const override {
    return usual_ ? usual_->workspace_bytes : 0;
  }
  [[nodiscard]] int workers() const override { return usual_ ? usual_->split.workers : 1; }
  [[nodiscard]] std::string summary() const override {
    if (!usual_) return "opencl; nothing to do";
    const Index items = batch_in(first_.items, first_.batch_rank).count();
    const bool is_whole = items == problem_.batch && first_.rows.end == problem_.m &&
                          first_.columns.end == problem_.n && first_.depth.end == problem_.k;
    return summary_of(*usual_, arithmetic_) +
           (is_whole ? ""
                     : text("; in blocks of ", items, " of ", first_.rows.end, "x",
                            first_.columns.end, "x", first_.depth.end));
  }

 private:
  void require_all_reachable(const DeviceTensors& given, const std::byte* workspace,
                             cl_context context) const {
    const auto require_input = [&](std::string_view name, const std::byte* data,
                                   const Tensor& tensor) {
      require_reachable(name, data, tensor.extent, context, {true, false});
    };
    require_input(
        "a", given.a,
        request_.activations && problem_.k > 0 ? request_.activations->floats : problem_.a);
    require_input("b", given.b, problem_.b);
    require_input("bias", given.bias, problem_.bias);
    require_reachable("c", given.c, problem_.c.extent, context, {reads_old_c(problem_), true});
    for (std::size_t index = 0; index < problem_.attribute_tensors().size(); ++index) {
      const AttributeTensor& attribute = problem_.attribute_tensors()[index];
      require_input(kind_of(attribute), given.attribute_tensors[index], attribute);
    }
    if (workspace == nullptr) return;
    if (!allocation_at(workspace)) {
      fail("workspace is not in the memory of opencl:", target_.index,
           "; allocate it there, or pass none");
    }
    require_reachable("workspace", workspace, {0, workspace_bytes()}, context, {true, true});
  }

  void run_blocks(const DeviceTensors& given, std::byte* workspace, Queue& queue) const {
    BoundTensors tensors{given, std::nullopt};
    if (problem_.has_bias && !allocation_at(given.bias))
      tensors.bias_number = lone_number(problem_.bias, given.bias);
    // Codes that no buffer can hold wait in the host's memory.
    std::vector<std::byte> codes_on_host;
    if (request_.activations && problem_.k > 0) {
      const FloatActivations& activations = *request_.activations;
      if (activations.bytes > target_.buffer_budget) codes_on_host.resize(activations.bytes);
      std::byte* const codes = codes_on_host.empty()
                                   ? queue.scratch(for_activations, activations.bytes)
                                   : codes_on_host.data();
      quantize_activations(activations, problem_.k, given.a, codes, queue);
      tensors.a = codes;
      tensors.attribute_tensors[problem_.a_scaling().scale.tensor_index] =
          codes + activations.scale_offset;
    }
    const Index totals =
        batch_in(first_.items, first_.batch_rank).count() * first_.rows.end * first_.columns.end;
    const std::byte* const carry =
        first_.depth.end < problem_.k ? queue.scratch(for_carry, 8 * totals) : nullptr;

    bool has_copied = request_.activations && !allocation_at(given.a);
    for_each_block(whole_, first_, [&](const ProductBlock& block) {
      Placer placer(&queue);
      const std::unique_ptr<Task> task =
          task_for(problem_, arithmetic_, tensors, block, carry, placer);
      const Recipe recipe = choose_recipe(*task, arithmetic_, request_, target_, placer);
      if (recipe.exchanges_operands) task->exchange_operands();
      const bool fits = workspace != nullptr && recipe.workspace_bytes <= workspace_bytes();
      launch(*task, arithmetic_, recipe,
             fits ? workspace : queue.scratch(for_workspace, recipe.workspace_bytes), queue,
             placer);
      placer.write_back();
      has_copied = has_copied || placer.has_copied();
    });
    if (problem_.c.layout != Layout::strided) clear_padding_of(problem_, given.c, queue);
    if (has_copied) queue.commands().finish();
  }

  const Problem& problem_;
  DeviceRequest request_;
  const DeviceTraits& target_;
  Arithmetic arithmetic_;
  ProductBlock whole_;
  ProductBlock first_;
  /// That of the first block, for aligned tensors on the device. Empty if the problem is.
  std::optional<Recipe> usual_;
};

}  // namespace

std::unique_ptr<DevicePlan> plan_product(const Problem& problem, const DeviceRequest& request) {
  return std::make_unique<OpenClPlan>(problem, request);
}

}  // namespace tilemul::opencl
