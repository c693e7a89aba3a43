<!-- A box for a name, with suggestions. Enter takes what was typed, unless one is picked. -->
<template>
  <div style="position: relative; font-size: 14px">
    <input
      v-model="typed"
      role="combobox"
      aria-label="Choose an agent"
      placeholder="Choose an agent"
      autocomplete="off"
      style="width: 100%; padding: 3px 8px; border: 1px solid #8a8a8a; border-radius: 4px; background: white"
      :aria-expanded="String(open)"
      @click="ask"
      @input="ask"
      @blur="open = false"
      @keydown.esc="open = false"
      @keydown.down.prevent="open ? (at = Math.min(at + 1, suggestions.length - 1)) : ask()"
      @keydown.up.prevent="at = Math.max(at - 1, -1)"
      @keydown.enter="$event.isComposing || take(at < 0 ? typed : suggestions[at])"
    />
    <div
      v-if="open"
      role="listbox"
      style="position: absolute; z-index: 9; width: 100%; background: white; box-shadow: 0 2px 6px #8a8a8a"
    >
      <div
        v-for="(name, k) in suggestions"
        role="option"
        :key="name"
        :style="{ padding: '3px 8px', cursor: 'pointer', background: k === at ? '#e8f2f8' : '' }"
        @mousedown.prevent="take(name)"
      >{{ name }}</div>
    </div>
  </div>
</template>

<script>
module.exports = {
  data() {
    return { typed: "", open: false, at: -1 };
  },
  methods: {
    ask() {
      this.open = true;
      this.at = -1;
      this.search(this.typed);
    },
    take(name) {
      if (name) this.choose(name);
      Object.assign(this, { typed: "", open: false, at: -1 });
    },
  },
};
</script>
