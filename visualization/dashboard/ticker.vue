<!-- Asks for a frame only once the last has arrived, so that frames never pile up. -->
<template>
  <span hidden :data-active="String(active)"></span>
</template>

<script>
const MILLISECONDS_PER_FRAME = 40;

module.exports = {
  mounted() {
    this.asked = 0;
    this.ask();
  },
  destroyed() {
    clearTimeout(this.timer);
  },
  watch: {
    active() {
      if (!this.waiting) this.ask();
    },
    ticks() {
      this.waiting = false;
      this.ask();
    },
  },
  methods: {
    ask() {
      if (!this.active) return;
      this.waiting = true;
      this.timer = setTimeout(() => {
        this.asked = Date.now();
        this.tick();
      }, Math.max(0, this.asked + MILLISECONDS_PER_FRAME - Date.now()));
    },
  },
};
</script>
