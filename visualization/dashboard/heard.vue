<!-- All whom an agent hears. A click on a name chooses that agent. -->
<template>
  <div style="max-height: 3.9em; overflow-y: auto">
    She hears {{ heard.length.toLocaleString("en") }} {{ heard.length === 1 ? "agent" : "agents" }}{{ heard.length ? ":" : "." }}
    <span v-for="[name, weight] in heard.slice(0, most)" :key="name">
      <a href="#" @click.prevent="choose(name)">{{ name }}</a> ({{ weight }})
    </span>
    <a v-if="heard.length > most" href="#" @click.prevent="most *= 10">Show more</a>
  </div>
</template>

<script>
module.exports = {
  data() {
    return { most: 500 };
  },
};
</script>
