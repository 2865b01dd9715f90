#pragma once

namespace cellfmm {

/// A halo exchange that has been started, as a computing loop sees it. Both calls are for the
/// thread that may call MPI, and do nothing once the halo is complete.
class Arrival {
 public:
  /// Passes on what has come, without waiting, and returns whether the halo is complete. Each sweep
  /// forwards what the last one brought, so the exchange stalls unless this is called now and then.
  virtual bool advance() = 0;

  /// Waits until the halo is complete.
  virtual void finish() = 0;

 protected:
  ~Arrival() = default;
};

}  // namespace cellfmm
