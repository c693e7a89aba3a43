<!-- A slider that shows its value, and reports only what the user does to it. -->
<template>
  <label style="display: block; font-size: 13px; line-height: 16px">
    {{ label }} <b style="float: right">{{ shown }}</b>
    <input
      type="range"
      style="display: block; width: 100%; height: 18px; accent-color: #0072b2"
      :aria-label="label"
      :min="min"
      :max="max"
      :step="step"
      :value="shown"
      @input="slide"
      @pointerdown="held = true"
      @pointerup="release"
      @pointercancel="release"
    />
  </label>
</template>

<script>
module.exports = {
  data() {
    return { held: false, slid: null, overruled: false };
  },
  computed: {
    shown() {
      return this.slid === null ? this.value : this.slid;
    },
  },
  watch: {
    value() {
      if (!this.held) this.slid = null;
    },
    refusals() {
      this.overruled = true;
      if (!this.held) this.release();
    },
  },
  methods: {
    slide(event) {
      this.slid = Number(event.target.value);
      this.overruled = false;
      this.move(this.slid);
    },
    release() {
      this.held = false;
      if (this.overruled) this.slid = null;
    },
  },
};
</script>
