// Present's place in a turn: a step, and a time within it. It knows nothing of the page.

/** While playing, a step that took next to no time is held this long, so that its sentence can be read. */
const LEAST_SECONDS = 1.2;
const UNTIMED_SECONDS = 3;
const SWEEP_SECONDS = 0.45;

export class Player {
  step = 0;
  time = 0;
  isPlaying = false;
  #held = 0; // For how many seconds this step has been playing.
  #frame = 0;

  /**
   * @param {number[]} ends When each step ends, in seconds. All are 0 if the turn has no times.
   * @param {() => number} speed
   * @param {() => void} onChange
   */
  constructor(ends, speed, onChange) {
    this.ends = ends;
    this.speed = speed;
    this.onChange = onChange;
  }

  get lastStep() {
    return this.ends.length - 1;
  }

  get length() {
    return this.#endOf(this.lastStep);
  }

  /**
   * The turn has grown. Whoever is at its end stays at its end.
   * @param {number[]} ends
   * @param {boolean} toEnd
   */
  load(ends, toEnd) {
    const follows = toEnd || (!this.isPlaying && this.step === this.lastStep);
    this.ends = ends;
    if (follows) this.jumpTo(Infinity);
    else if (!this.isPlaying || this.step > this.lastStep) this.jumpTo(this.step);
  }

  /** Pause where a step is complete. @param {number} step */
  jumpTo(step) {
    this.#pauseAt(step);
    this.time = this.#endOf(this.step);
    this.onChange();
  }

  /** Going forward, the playhead sweeps over the step. @param {1 | -1} count */
  stepBy(count) {
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (count < 0 || isStill || this.step === this.lastStep) return this.jumpTo(this.step + count);
    this.time = this.#endOf(this.step);
    this.#pauseAt(this.step + 1);
    const end = this.#endOf(this.step);
    const rate = (end - this.time) / SWEEP_SECONDS;
    this.#animate((seconds) => {
      this.time = Math.min(end, this.time + seconds * rate);
      return this.time < end;
    });
  }

  /** @param {number} time */
  seek(time) {
    if (time >= this.length) return this.jumpTo(Infinity);
    this.#pauseAt(this.ends.findIndex((end) => end >= time));
    this.time = time;
    this.onChange();
  }

  toggle() {
    if (this.isPlaying) {
      this.#pauseAt(this.step);
      return this.onChange();
    }
    if (this.step === this.lastStep && this.time >= this.length) {
      this.step = 0;
      this.time = 0;
    }
    this.isPlaying = true;
    this.#held = 0;
    this.#animate((seconds) => this.#play(seconds * this.speed()));
  }

  /** @param {number} seconds @returns {boolean} Whether to go on. */
  #play(seconds) {
    const end = this.#endOf(this.step);
    this.time = Math.min(end, this.time + seconds);
    this.#held += seconds;
    if (this.time < end) return true;
    if (this.step === this.lastStep) {
      this.isPlaying = false;
    } else if (this.#held >= (this.length ? LEAST_SECONDS : UNTIMED_SECONDS)) {
      this.step += 1;
      this.#held = 0;
    }
    return this.isPlaying;
  }

  /** @param {(seconds: number) => boolean} advance It is given each frame's length, until it returns false. */
  #animate(advance) {
    cancelAnimationFrame(this.#frame);
    let before = performance.now();
    const next = () => {
      const now = performance.now();
      const goesOn = advance(Math.min(now - before, 250) / 1000); // A hidden tab gets no frames.
      before = now;
      this.onChange();
      if (goesOn) this.#frame = requestAnimationFrame(next);
    };
    next();
  }

  /** @param {number} step */
  #pauseAt(step) {
    cancelAnimationFrame(this.#frame);
    this.isPlaying = false;
    this.step = Math.max(0, Math.min(step, this.lastStep));
  }

  /** @param {number} step */
  #endOf(step) {
    return this.ends[step] ?? 0;
  }
}
