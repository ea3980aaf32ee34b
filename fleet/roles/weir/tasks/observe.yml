- name: Count the drops before
  ansible.builtin.import_tasks: count.yml

- name: Let traffic pass
  ansible.builtin.pause:
    seconds: "{{ seconds }}"

- name: Count the drops after
  ansible.builtin.import_tasks: count.yml
