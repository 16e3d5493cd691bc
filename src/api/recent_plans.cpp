// Finding a plan, or making and keeping it.
#include "api/recent_plans.hpp"

namespace tilemul {

cpu::Plan RecentPlans::plan(Problem& problem, const cpu::Request& request) {
  const cpu::PlanKey key = cpu::key_of(problem, request);
  for (const std::unique_ptr<Entry>& entry : entries_) {
    if (entry == nullptr) break;
    if (entry->key[1] != key[1] || entry->key != key) continue;
    if (entry->plan.exchanged) problem.transpose();
    return entry->plan;
  }
  const Entry made{key, cpu::Plan(problem, request)};
  std::unique_ptr<Entry>& place = entries_[made_ % capacity];
  if (place == nullptr) {
    place = std::make_unique<Entry>(made);
  } else {
    *place = made;
  }
  ++made_;
  return made.plan;
}

}  // namespace tilemul
