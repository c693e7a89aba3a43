<!-- Keeps the address in step with the page, without adding to the browser's history. -->
<template>
  <span hidden></span>
</template>

<script>
module.exports = {
  watch: {
    query() {
      clearTimeout(this.timer); // Browsers refuse many changes in a short time.
      this.timer = setTimeout(() => history.replaceState(history.state, "", `?${this.query}`), 100);
    },
  },
  destroyed() {
    clearTimeout(this.timer);
  },
};
</script>
