// The product's driver: splits the rows into tasks of equal cost, and each task into tiles.
#pragma once

#include <optional>

#include "cpu/dense_tiles.h"
#include "cpu/sparse_rows.h"

namespace fastgcn::cpu::FASTGCN_ISA {

// Lays the batch's rows end to end and cuts them by cost, counted in entries.
class Schedule {
 public:
  Schedule(const Product& p, const Taps& taps) : a_(p.a) {
    // A dense multiply-add runs about four times as fast as a sparse one.
    row_cost_ = tuning::kRowCost + (taps.out_width + taps.against_width) / 4;
    sample_cost_ = cost_before(a_.rows);
    total_cost_ = p.batch * sample_cost_;
    int64_t tasks = total_cost_ * tuning::charged_width(p.width) / tuning::kTaskWork;
    if (taps.any()) {
      const int64_t gram_side = std::min(p.width, taps.against_width);
      tasks = std::min(tasks, tuning::most_tapped_tasks(p.batch * a_.rows, gram_side));
    }
    tasks_ = std::clamp<int64_t>(tasks, 1, tuning::kMostTasks);
  }

  int64_t tasks() const { return tasks_; }

  // Calls `body` with each span of at most `tile_rows` rows in the task.
  template <class Body>
  void for_tiles(int64_t task, int64_t tile_rows, Body&& body) const {
    const int64_t from = total_cost_ * task / tasks_, to = total_cost_ * (task + 1) / tasks_;
    if (from == to) return;
    for (int64_t sample = from / sample_cost_; sample * sample_cost_ < to; ++sample) {
      const int64_t end = position_at(to - sample * sample_cost_);
      for (int64_t at = position_at(from - sample * sample_cost_); at < end; at += tile_rows) {
        body(Span{sample, int32_t(at), int32_t(std::min(at + tile_rows, end))});
      }
    }
  }

 private:
  int64_t cost_before(int64_t position) const {
    return position * row_cost_ + (a_.offsets ? a_.offsets[position] : 0);
  }

  int64_t position_at(int64_t cost) const {
    int64_t low = 0, high = a_.rows;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (cost_before(middle) < cost) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return std::min<int64_t>(ceil_div(low, kBlockRows) * kBlockRows, a_.rows);  // whole blocks
  }

  const Csr& a_;
  int64_t row_cost_, sample_cost_, total_cost_, tasks_;
};

template <class T>
void run_tiles(const Product& p, const Taps& taps, int threads) {
  using Acc = Accumulator<T>;
  const int ahead = tuning::prefetch_distance(p.a, p.width * sizeof(T));
  const int64_t widest = std::max<int64_t>({p.width, taps.against_width, 1});
  const bool revisits_rows = taps.any() || p.width > tuning::kPanelVectors * kLanes<T>;
  const int64_t tile_rows = revisits_rows ? tuning::tile_rows(widest * sizeof(Acc)) : p.a.rows;
  const Schedule schedule(p, taps);
  std::optional<TapRunner<T>> runner;
  if (taps.any()) runner.emplace(p, taps, tile_rows, schedule.tasks(), threads);

  const int32_t pieces = p.a.hubs.pieces;
  parallel_for(p.batch * pieces, threads, [&](int64_t task, int) {
    for_panels<T>(p, ahead, [&](auto panel) { panel.piece(p, task / pieces, task % pieces); });
  });

  parallel_for(schedule.tasks(), threads, [&](int64_t task, int thread) {
    const Tile<Acc> tile = runner ? runner->tile(thread) : Tile<Acc>{};
    if (runner) runner->begin_task(task, thread);
    schedule.for_tiles(task, tile_rows, [&](Span span) {
      if (p.a.offsets) {
        for_panels<T>(p, ahead, [&](auto panel) { panel.rows(p, span, tile); });
      }
      if (runner) runner->run(span, task, thread);
    });
  });
  if (runner) runner->finish(threads);
}

// One slab of columns after another, each first copied together so that it stays in cache.
template <class T>
void run_slabs(const Product& p, int threads) {
  constexpr int64_t kSlab = tuning::kSlabBytes / sizeof(T);
  const Slots<T> slab(1, p.a.cols * kSlab);
  advise_huge_pages(slab[0], p.a.cols * kSlab * sizeof(T));
  for (int64_t sample = 0; sample < p.batch; ++sample) {
    for (int64_t first = 0; first < p.width; first += kSlab) {
      Product part = p;
      part.batch = 1;
      part.width = std::min(kSlab, p.width - first);
      for (Dense* operand : {&part.x, &part.y, &part.z, &part.w}) {
        if (*operand) operand->data = operand->row<T>(sample, 0) + first;
      }
      if (p.bias) part.bias = static_cast<const T*>(p.bias) + first;
      const Rows<const T> x(part.x, 0, 0);
      parallel_ranges(p.a.cols, 512, threads, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          prefetch(x[std::min(row + tuning::kRowsAhead, end - 1)], part.width);
          std::copy_n(x[row], part.width, slab[0] + row * part.width);
        }
      });
      part.x = {slab[0], 0, part.width};
      run_tiles<T>(part, {}, threads);
    }
  }
}

template <class T>
void run_product(const Product& p, const Taps& taps, int threads) {
  // An expanded batch of empty rows can be of any length, at no cost in memory.
  if (p.width == 0 && taps.out_width == 0 && taps.against_width == 0) return;
  if (!taps.any() && tuning::prefers_slabs(p.a, p.width * sizeof(T))) {
    return run_slabs<T>(p, threads);
  }
  run_tiles<T>(p, taps, threads);
}

}  // namespace fastgcn::cpu::FASTGCN_ISA
